// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The subnet management agent, and the state of each link. */
#if __has_include(<linux/unaligned.h>)
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#include "softib.h"

#define BAD_VALUE cpu_to_be16(IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE)

static void raise(struct port *port, enum ib_event_type type)
{
	struct ib_event event = { .device = &port->hca->ib, .event = type };

	event.element.port_num = port->number;
	ib_dispatch_event(&event);
}

static void set_state(struct port *port, u8 state)
{
	port->info.linkspeed_portstate = 0x10 | state;
}

void softib_reset_port(struct port *port)
{
	port->pkeys[0] = cpu_to_be16(0xffff);
	port->info = (struct ib_port_info){
		.gid_prefix = cpu_to_be64(0xfe80ULL << 48),
		.cap_mask = cpu_to_be32(IB_PORT_CLIENT_REG_SUP | IB_PORT_TRAP_SUP |
					IB_PORT_CAP_MASK_NOTICE_SUP),
		.link_width_enabled = 3,
		.link_width_supported = 3,
		.link_width_active = 2,
		.portphysstate_linkdown = 0x52,
		.linkspeedactive_enabled = 0x11,
		.neighbormtu_mastersmsl = IB_MTU_2048 << 4,
		.vlcap_inittype = 0x10,
		.inittypereply_mtucap = IB_MTU_2048,
		.operationalvl_pei_peo_fpi_fpo = 0x10,
		.guid_cap = 1,
		.resv_resptimevalue = 16,
	};
	set_state(port, IB_PORT_INIT);
}

/* Both ends fall, and return to Init at once if they can. They keep their LIDs. */
void softib_retrain(struct port *port)
{
	struct port *ends[] = { port, port->peer };
	bool up = !port->unplugged && !port->disabled && !port->peer->disabled;
	int i;

	for (i = 0; i < 2; i++) {
		u8 physical = up		? IB_PORT_PHYS_STATE_LINK_UP :
			      ends[i]->disabled ? IB_PORT_PHYS_STATE_DISABLED :
						  IB_PORT_PHYS_STATE_POLLING;

		ends[i]->info.portphysstate_linkdown = physical << 4 | 2;
		set_state(ends[i], up ? IB_PORT_INIT : IB_PORT_DOWN);
		raise(ends[i], IB_EVENT_PORT_ERR);
	}
}

static bool acceptable(const struct port *port, const struct ib_port_info *in)
{
	u16 lid = be16_to_cpu(in->lid), sm_lid = be16_to_cpu(in->sm_lid);
	u8 state = in->linkspeed_portstate & 15, mtu = in->neighbormtu_mastersmsl >> 4;

	if (!lid || lid > 0xbfff || !sm_lid || sm_lid > 0xbfff || !mtu || mtu > IB_MTU_2048)
		return false;
	if (in->portphysstate_linkdown >> 4 > IB_PORT_PHYS_STATE_DISABLED)
		return false;
	if (state == IB_PORT_ACTIVE)
		return state_of(port) == IB_PORT_ARMED && state_of(port->peer) >= IB_PORT_ARMED;
	if (state == IB_PORT_ARMED)
		return state_of(port) == IB_PORT_INIT;
	return state <= IB_PORT_DOWN;
}

static void set_port_info(struct port *port, const struct ib_port_info *in)
{
	struct ib_port_info *info = &port->info, old = *info;
	u8 state = in->linkspeed_portstate & 15, physical = in->portphysstate_linkdown >> 4;

	info->gid_prefix = in->gid_prefix;
	info->lid = in->lid;
	info->sm_lid = in->sm_lid;
	info->mkeyprot_resv_lmc = in->mkeyprot_resv_lmc;
	info->neighbormtu_mastersmsl = in->neighbormtu_mastersmsl;
	info->vlstallcnt_hoqlife = in->vlstallcnt_hoqlife;
	info->localphyerrors_overrunerrors = in->localphyerrors_overrunerrors;
	info->clientrereg_resv_subnetto = in->clientrereg_resv_subnetto & 0x1f;
	if (physical)
		port->disabled = physical == IB_PORT_PHYS_STATE_DISABLED;
	if (physical || state == IB_PORT_DOWN)
		softib_retrain(port);
	else if (state)
		set_state(port, state);

	if (old.gid_prefix != info->gid_prefix)
		raise(port, IB_EVENT_GID_CHANGE);
	if (old.lid != info->lid || old.mkeyprot_resv_lmc != info->mkeyprot_resv_lmc)
		raise(port, IB_EVENT_LID_CHANGE);
	if (old.sm_lid != info->sm_lid)
		raise(port, IB_EVENT_SM_CHANGE);
	if (state == IB_PORT_ACTIVE && !physical)
		raise(port, IB_EVENT_PORT_ACTIVE);
	if (in->clientrereg_resv_subnetto & 0x80)
		raise(port, IB_EVENT_CLIENT_REREGISTER);
}

/* As on hardware, a Set for the adapter's other port does nothing and reports success. */
static __be16 port_info(struct port *arrival, const struct ib_smp *in, struct ib_port_info *out)
{
	u32 number = be32_to_cpu(in->attr_mod) ?: arrival->number;
	__be16 status = 0;

	if (number > arrival->hca->ib.phys_port_cnt)
		return BAD_VALUE;
	if (in->method == IB_MGMT_METHOD_SET && number == arrival->number) {
		if (acceptable(arrival, (const void *)in->data))
			set_port_info(arrival, (const void *)in->data);
		else
			status = BAD_VALUE;
	}
	*out = port_of(&arrival->hca->ib, number)->info;
	out->local_port_num = arrival->number;
	return status;
}

static __be16 pkey_table(struct port *port, const struct ib_smp *in, u8 *out)
{
	if (in->attr_mod & cpu_to_be32(0xffff))
		return BAD_VALUE;
	if (in->method == IB_MGMT_METHOD_SET && memcmp(port->pkeys, in->data, sizeof(port->pkeys))) {
		memcpy(port->pkeys, in->data, sizeof(port->pkeys));
		raise(port, IB_EVENT_PKEY_CHANGE);
	}
	memcpy(out, port->pkeys, sizeof(port->pkeys));
	return 0;
}

static __be16 answer(struct port *port, const struct ib_smp *in, u8 *out)
{
	struct ib_device *ib = &port->hca->ib;

	switch (in->attr_id) {
	case IB_SMP_ATTR_NODE_DESC:
		memcpy(out, ib->node_desc, IB_SMP_DATA_SIZE);
		return 0;
	case IB_SMP_ATTR_NODE_INFO:
		*(struct ib_node_info *)out = (struct ib_node_info){
			.base_version = 1,
			.class_version = 1,
			.node_type = RDMA_NODE_IB_CA,
			.num_ports = ib->phys_port_cnt,
			.sys_guid = ib->node_guid,
			.node_guid = ib->node_guid,
			.port_guid = guid_of(port),
			.partition_cap = cpu_to_be16(PKEYS),
			.local_port_num = port->number,
		};
		return 0;
	case IB_SMP_ATTR_GUID_INFO:
		*(__be64 *)out = guid_of(port);
		return 0;
	case IB_SMP_ATTR_PORT_INFO:
		return port_info(port, in, (void *)out);
	case IB_SMP_ATTR_PKEY_TABLE:
		return pkey_table(port, in, out);
	default:
		return cpu_to_be16(IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB);
	}
}

static int process_mad(struct ib_device *ib, int flags, u32 port, const struct ib_wc *wc,
		       const struct ib_grh *grh, const struct ib_mad *mad, struct ib_mad *reply,
		       size_t *size, u16 *pkey_index)
{
	const struct ib_smp *in = (const void *)mad;
	struct ib_smp *out = (void *)reply;
	bool directed = in->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	unsigned long irq;

	if (!directed && in->mgmt_class != IB_MGMT_CLASS_SUBN_LID_ROUTED)
		return IB_MAD_RESULT_SUCCESS;
	if (in->method == IB_MGMT_METHOD_TRAP_REPRESS)
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	if ((in->method != IB_MGMT_METHOD_GET && in->method != IB_MGMT_METHOD_SET) ||
	    in->attr_id == IB_SMP_ATTR_SM_INFO)
		return IB_MAD_RESULT_SUCCESS; /* for the subnet manager */

	*out = *in;
	memset(out->data, 0, sizeof(out->data));
	out->method = IB_MGMT_METHOD_GET_RESP;
	spin_lock_irqsave(&softib_lock, irq);
	out->status = answer(port_of(ib, port), in, out->data);
	spin_unlock_irqrestore(&softib_lock, irq);
	if (directed)
		out->status |= IB_SMP_DIRECTION;
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

/* Trap 144 is sent once, where hardware would repeat it until repressed. */
static void trap_capability_change(struct port *port)
{
	static struct packet packet; /* too big for the stack; under the lock */
	static u64 transaction;
	struct ib_smp *trap = (void *)packet.data;

	memset(&packet, 0, sizeof(packet));
	packet.slid = be16_to_cpu(port->info.lid);
	packet.dlid = be16_to_cpu(port->info.sm_lid);
	packet.length = sizeof(*trap);
	trap->base_version = trap->class_version = 1;
	trap->mgmt_class = IB_MGMT_CLASS_SUBN_LID_ROUTED;
	trap->method = IB_MGMT_METHOD_TRAP;
	trap->tid = cpu_to_be64(++transaction);
	trap->attr_id = IB_SMP_ATTR_NOTICE;
	trap->data[0] = 0x84; /* generic, informational */
	trap->data[3] = RDMA_NODE_IB_CA;
	put_unaligned_be16(144, trap->data + 4);
	put_unaligned_be16(packet.slid, trap->data + 6);
	put_unaligned_be16(packet.slid, trap->data + 12);
	put_unaligned_be32(be32_to_cpu(port->info.cap_mask), trap->data + 16);
	softib_transmit(port, &packet);
}

static int modify_port(struct ib_device *ib, u32 number, int mask, struct ib_port_modify *change)
{
	struct port *port = port_of(ib, number);
	unsigned long irq;
	u32 old, new;

	spin_lock_irqsave(&softib_lock, irq);
	old = be32_to_cpu(port->info.cap_mask);
	new = (old | change->set_port_cap_mask) & ~change->clr_port_cap_mask;
	port->info.cap_mask = cpu_to_be32(new);
	if (new != old)
		trap_capability_change(port);
	spin_unlock_irqrestore(&softib_lock, irq);
	return 0;
}

const struct ib_device_ops softib_sma_ops = {
	.process_mad = process_mad,
	.modify_port = modify_port,
};
