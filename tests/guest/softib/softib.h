/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Software InfiniBand adapters joined by cables, for a throw-away guest only.
 *
 * Kernel verbs for datagrams (QP0, QP1, UD) and a small subnet management agent: enough for
 * ib_umad, ib_sa and ib_ipoib. No user verbs, no RC, no M_Key, no counters.
 * One lock guards everything, and delivery is a memcpy.
 */
#ifndef SOFTIB_H
#define SOFTIB_H

#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

enum { MAX_HOSTS = 8, MAX_PORTS = 2, PKEYS = 32, SGES = 4, GROUPS = 64, MTU = 2048 };

struct port {
	struct hca *hca;
	u8 number;
	struct ib_port_info info;
	__be16 pkeys[PKEYS];
	struct port *peer;
	bool unplugged;
	bool disabled;
};

struct hca {
	struct ib_device ib;
	struct port ports[MAX_PORTS];
	struct list_head qps;
};

struct pd {
	struct ib_pd ib;
};

struct ah {
	struct ib_ah ib;
	struct rdma_ah_attr attr;
};

struct cq {
	struct ib_cq ib;
	struct ib_wc *ring;
	u32 head, tail, size;
	bool armed;
	struct work_struct notify;
};

struct recv {
	struct list_head link;
	u64 id;
	int sges;
	struct ib_sge sge[SGES];
};

struct qp {
	struct ib_qp ib;
	struct list_head link, recvs;
	enum ib_qp_state state;
	u32 qkey;
	u16 pkey_index;
	bool signal_all;
	union ib_gid groups[GROUPS];
};

struct packet {
	u16 slid, dlid, pkey;
	u8 sl;
	u32 sqp, dqp, qkey, length;
	bool global;
	struct ib_grh grh; /* a receiver gets this and the data as one piece */
	u8 data[MTU];
};

#define TO(type, pointer) container_of(pointer, struct type, ib)

static inline struct port *port_of(struct ib_device *ib, u32 number)
{
	return &TO(hca, ib)->ports[number - 1];
}

static inline u8 state_of(const struct port *port)
{
	return port->info.linkspeed_portstate & 15;
}

static inline u8 lmc_of(const struct port *port)
{
	return port->info.mkeyprot_resv_lmc & 7;
}

static inline __be64 guid_of(const struct port *port)
{
	return cpu_to_be64(be64_to_cpu(port->hca->ib.node_guid) + port->number);
}

extern spinlock_t softib_lock;
extern const struct ib_device_ops softib_queue_ops, softib_wire_ops, softib_sma_ops;

void softib_reset_port(struct port *port);

/* These three want the lock held. */
void softib_complete(struct ib_cq *cq, const struct ib_wc *wc);
void softib_transmit(struct port *from, const struct packet *packet);
void softib_retrain(struct port *port);

#endif
