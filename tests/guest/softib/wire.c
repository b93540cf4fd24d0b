// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Datagrams: who may send one, and which queue pairs get it. */
#include "softib.h"

enum { PERMISSIVE_LID = 0xffff, FIRST_MULTICAST_LID = 0xc000 };

static bool owns(const struct port *port, u16 lid)
{
	return lid && lid >> lmc_of(port) == be16_to_cpu(port->info.lid) >> lmc_of(port);
}

static u8 path_bits(const struct port *port, u16 lid)
{
	return lid & ((1 << lmc_of(port)) - 1);
}

static union ib_gid *find_group(struct qp *qp, const union ib_gid *gid)
{
	int i;

	for (i = 0; i < GROUPS; i++)
		if (!memcmp(&qp->groups[i], gid, sizeof(*gid)))
			return &qp->groups[i];
	return NULL;
}

static int swap_group(struct ib_qp *ib, const union ib_gid *from, const union ib_gid *to)
{
	union ib_gid *slot;
	unsigned long irq;

	spin_lock_irqsave(&softib_lock, irq);
	slot = find_group(TO(qp, ib), from);
	if (slot)
		*slot = *to;
	spin_unlock_irqrestore(&softib_lock, irq);
	return slot ? 0 : -EINVAL;
}

static int attach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	return swap_group(qp, &zgid, gid);
}

static int detach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	return swap_group(qp, gid, &zgid);
}

/* The index of the P_Key that lets the packet in, or -1. QP1 may use any of its port's. */
static int admit(const struct port *port, const struct qp *qp, const struct packet *packet)
{
	int i;

	if (qp->ib.qp_num == 0)
		return 0;
	if (packet->qkey != qp->qkey)
		return -1;
	for (i = 0; i < PKEYS; i++) {
		u16 ours = be16_to_cpu(port->pkeys[i]), theirs = packet->pkey;

		if ((qp->ib.qp_num == 1 || i == qp->pkey_index) && (ours & 0x7fff) &&
		    !((ours ^ theirs) & 0x7fff) && ((ours | theirs) & 0x8000))
			return i;
	}
	return -1;
}

static void receive(struct port *port, struct qp *qp, const struct packet *packet)
{
	struct recv *recv = list_first_entry_or_null(&qp->recvs, struct recv, link);
	const u8 *from = (const u8 *)packet + offsetof(struct packet, grh);
	u32 left = sizeof(packet->grh) + packet->length;
	int i, pkey_index = admit(port, qp, packet);
	struct ib_wc wc = {
		.qp = &qp->ib,
		.opcode = IB_WC_RECV,
		.byte_len = left,
		.src_qp = packet->sqp,
		.slid = packet->slid,
		.sl = packet->sl,
		.pkey_index = pkey_index,
		.port_num = port->number,
		.wc_flags = packet->global ? IB_WC_GRH : 0,
		.dlid_path_bits = path_bits(port, packet->dlid),
	};

	if (!recv || qp->state < IB_QPS_RTR || pkey_index < 0)
		return;
	for (i = 0; i < recv->sges; i++) {
		u32 length = min(left, recv->sge[i].length);

		memcpy((void *)recv->sge[i].addr, from, length);
		from += length;
		left -= length;
	}
	wc.wr_id = recv->id;
	wc.status = left ? IB_WC_LOC_LEN_ERR : IB_WC_SUCCESS;
	softib_complete(qp->ib.recv_cq, &wc);
	list_del(&recv->link);
	kfree(recv);
}

void softib_transmit(struct port *from, const struct packet *packet)
{
	struct port *to = owns(from, packet->dlid) ? from : from->peer;
	bool multicast = packet->dlid >= FIRST_MULTICAST_LID && packet->dlid != PERMISSIVE_LID;
	bool management = packet->dqp == 0;
	struct qp *qp;

	if (!to || state_of(from) < (management ? IB_PORT_INIT : IB_PORT_ACTIVE) ||
	    state_of(to) < (management ? IB_PORT_INIT : IB_PORT_ARMED))
		return;
	if (!multicast && !owns(to, packet->dlid) && !(management && packet->dlid == PERMISSIVE_LID))
		return;
	list_for_each_entry(qp, &to->hca->qps, link) {
		if (qp->ib.port != to->number)
			continue;
		if (multicast ? packet->global && find_group(qp, &packet->grh.dgid) :
				qp->ib.qp_num == packet->dqp)
			receive(to, qp, packet);
	}
}

static void address(struct packet *packet, struct port *port, struct qp *qp,
		    const struct ib_ud_wr *wr)
{
	const struct rdma_ah_attr *ah = &TO(ah, wr->ah)->attr;
	u16 pkey_index = qp->ib.qp_num == 1 ? wr->pkey_index : qp->pkey_index;

	memset(packet, 0, offsetof(struct packet, data));
	packet->dlid = rdma_ah_get_dlid(ah);
	packet->slid = be16_to_cpu(port->info.lid) | path_bits(port, rdma_ah_get_path_bits(ah));
	if (packet->dlid == PERMISSIVE_LID)
		packet->slid = PERMISSIVE_LID;
	packet->sl = ah->sl;
	packet->sqp = qp->ib.qp_num;
	packet->dqp = wr->remote_qpn;
	packet->qkey = wr->remote_qkey & 0x80000000 ? qp->qkey : wr->remote_qkey;
	packet->pkey = be16_to_cpu(port->pkeys[pkey_index % PKEYS]);
	packet->global = ah->ah_flags & IB_AH_GRH;
	if (packet->global)
		packet->grh = (struct ib_grh){
			.version_tclass_flow = cpu_to_be32(6 << 28),
			.next_hdr = 0x1b,
			.sgid.global = { port->info.gid_prefix, guid_of(port) },
			.dgid = ah->grh.dgid,
		};
}

static enum ib_wc_status gather(struct packet *packet, const struct ib_send_wr *wr)
{
	int i;

	for (i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];

		if (packet->length + sge->length > MTU)
			return IB_WC_LOC_LEN_ERR;
		memcpy(packet->data + packet->length, (void *)sge->addr, sge->length);
		packet->length += sge->length;
	}
	return IB_WC_SUCCESS;
}

static int post_send(struct ib_qp *ib, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	static struct packet packet; /* too big for the stack; under the lock */
	struct qp *qp = TO(qp, ib);
	unsigned long irq;

	spin_lock_irqsave(&softib_lock, irq);
	for (; wr; wr = wr->next) {
		struct ib_wc wc = { .wr_id = wr->wr_id, .qp = ib, .opcode = IB_WC_SEND };

		wc.status = IB_WC_WR_FLUSH_ERR;
		if (qp->state == IB_QPS_RTS) {
			struct port *port = port_of(ib->device, ib->port);

			address(&packet, port, qp, ud_wr(wr));
			wc.status = gather(&packet, wr);
			if (wc.status == IB_WC_SUCCESS)
				softib_transmit(port, &packet);
		}
		if (wc.status || qp->signal_all || (wr->send_flags & IB_SEND_SIGNALED))
			softib_complete(ib->send_cq, &wc);
	}
	spin_unlock_irqrestore(&softib_lock, irq);
	return 0;
}

static int create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init, struct ib_udata *user)
{
	TO(ah, ah)->attr = *init->ah_attr;
	return 0;
}

static int query_ah(struct ib_ah *ah, struct rdma_ah_attr *attr)
{
	*attr = TO(ah, ah)->attr;
	attr->grh.sgid_attr = NULL;
	return 0;
}

static int destroy_ah(struct ib_ah *ah, u32 flags)
{
	return 0;
}

const struct ib_device_ops softib_wire_ops = {
	.post_send = post_send,
	.attach_mcast = attach_mcast,
	.detach_mcast = detach_mcast,
	.create_ah = create_ah,
	.query_ah = query_ah,
	.destroy_ah = destroy_ah,
	INIT_RDMA_OBJ_SIZE(ib_ah, ah, ib),
};
