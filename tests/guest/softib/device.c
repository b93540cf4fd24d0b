// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The adapters and their cables. */
#include <linux/module.h>

#include "softib.h"

DEFINE_SPINLOCK(softib_lock);

static struct hca *hcas[MAX_HOSTS];
static struct device *parent;
static struct port *cables[MAX_HOSTS]; /* one end of each */

static unsigned int hosts = 2;
module_param(hosts, uint, 0444);
MODULE_PARM_DESC(hosts, "Adapters. Two are joined port to port; more form a ring, port 2 to port 1");

static unsigned int ports = 1;
module_param(ports, uint, 0444);
MODULE_PARM_DESC(ports, "Ports on each adapter: 1 or 2. A ring needs 2");

static int move_cable(const char *text, bool unplugged)
{
	unsigned int cable;
	unsigned long irq;

	if (kstrtouint(text, 0, &cable) || cable >= MAX_HOSTS || !cables[cable])
		return -EINVAL;
	spin_lock_irqsave(&softib_lock, irq);
	cables[cable]->unplugged = cables[cable]->peer->unplugged = unplugged;
	softib_retrain(cables[cable]);
	spin_unlock_irqrestore(&softib_lock, irq);
	return 0;
}

static int pull(const char *text, const struct kernel_param *parameter)
{
	return move_cable(text, true);
}
module_param_call(pull, pull, NULL, NULL, 0200);
MODULE_PARM_DESC(pull, "Write a cable's number, from 0, to pull it");

static int plug(const char *text, const struct kernel_param *parameter)
{
	return move_cable(text, false);
}
module_param_call(plug, plug, NULL, NULL, 0200);
MODULE_PARM_DESC(plug, "Write a cable's number to put it back");

static int query_device(struct ib_device *ib, struct ib_device_attr *attr, struct ib_udata *user)
{
	*attr = (struct ib_device_attr){
		.sys_image_guid = ib->node_guid,
		.max_qp = 1024,
		.max_qp_wr = 8192,
		.max_send_sge = SGES,
		.max_recv_sge = SGES,
		.max_cq = 1024,
		.max_cqe = 65536,
		.max_pkeys = PKEYS,
	};
	return 0;
}

static int query_port(struct ib_device *ib, u32 number, struct ib_port_attr *attr)
{
	const struct port *port = port_of(ib, number);
	const struct ib_port_info *info = &port->info;

	*attr = (struct ib_port_attr){
		.subnet_prefix = be64_to_cpu(info->gid_prefix),
		.state = state_of(port),
		.phys_state = info->portphysstate_linkdown >> 4,
		.max_mtu = IB_MTU_2048,
		.active_mtu = IB_MTU_2048,
		.gid_tbl_len = 1,
		.pkey_tbl_len = PKEYS,
		.port_cap_flags = be32_to_cpu(info->cap_mask),
		.lid = be16_to_cpu(info->lid),
		.lmc = lmc_of(port),
		.sm_lid = be16_to_cpu(info->sm_lid),
		.sm_sl = info->neighbormtu_mastersmsl & 15,
		.subnet_timeout = info->clientrereg_resv_subnetto,
		.active_width = IB_WIDTH_4X,
		.active_speed = IB_SPEED_SDR,
	};
	return 0;
}

static int get_port_immutable(struct ib_device *ib, u32 number, struct ib_port_immutable *facts)
{
	*facts = (struct ib_port_immutable){
		.pkey_tbl_len = PKEYS,
		.gid_tbl_len = 1,
		.core_cap_flags = RDMA_CORE_PORT_IBA_IB,
		.max_mad_size = IB_MGMT_MAD_SIZE,
	};
	return 0;
}

static int query_gid(struct ib_device *ib, u32 number, int index, union ib_gid *gid)
{
	gid->global.subnet_prefix = port_of(ib, number)->info.gid_prefix;
	gid->global.interface_id = guid_of(port_of(ib, number));
	return 0;
}

static int query_pkey(struct ib_device *ib, u32 number, u16 index, u16 *key)
{
	*key = be16_to_cpu(port_of(ib, number)->pkeys[index % PKEYS]);
	return 0;
}

/* Addresses are the kernel's own, so protection domains and memory regions hold nothing. */

static int keep_nothing(struct ib_pd *pd, struct ib_udata *user)
{
	return 0;
}

static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	return kzalloc(sizeof(struct ib_mr), GFP_KERNEL) ?: ERR_PTR(-ENOMEM);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 address, int access,
				 struct ib_udata *user)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *user)
{
	kfree(mr);
	return 0;
}

/* Only an adapter that has this may move to another network namespace. */
static void disassociate_ucontext(struct ib_ucontext *context)
{
}

static const struct ib_device_ops device_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_UNKNOWN,
	.query_device = query_device,
	.query_port = query_port,
	.get_port_immutable = get_port_immutable,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.alloc_pd = keep_nothing,
	.dealloc_pd = keep_nothing,
	.get_dma_mr = get_dma_mr,
	.reg_user_mr = reg_user_mr,
	.dereg_mr = dereg_mr,
	.disassociate_ucontext = disassociate_ucontext,
	INIT_RDMA_OBJ_SIZE(ib_pd, pd, ib),
};

static struct hca *make_hca(unsigned int index)
{
	struct hca *hca = ib_alloc_device(hca, ib);
	unsigned int i;

	if (!hca)
		return NULL;
	INIT_LIST_HEAD(&hca->qps);
	for (i = 0; i < ports; i++) {
		hca->ports[i].hca = hca;
		hca->ports[i].number = i + 1;
		softib_reset_port(&hca->ports[i]);
	}
	hca->ib.node_type = RDMA_NODE_IB_CA;
	hca->ib.node_guid = cpu_to_be64(0x0200000000000100ULL + 16 * index);
	hca->ib.phys_port_cnt = ports;
	hca->ib.num_comp_vectors = 1;
	hca->ib.dev.parent = parent;
	snprintf(hca->ib.node_desc, sizeof(hca->ib.node_desc), "host%u softib%u", index, index);
	ib_set_device_ops(&hca->ib, &device_ops);
	ib_set_device_ops(&hca->ib, &softib_queue_ops);
	ib_set_device_ops(&hca->ib, &softib_wire_ops);
	ib_set_device_ops(&hca->ib, &softib_sma_ops);
	return hca;
}

static void lay_cables(void)
{
	bool ring = hosts > 2;
	unsigned int i;

	for (i = 0; i < (ring ? hosts : ports); i++) {
		cables[i] = ring ? &hcas[i]->ports[1] : &hcas[0]->ports[i];
		cables[i]->peer = ring ? &hcas[(i + 1) % hosts]->ports[0] : &hcas[1]->ports[i];
		cables[i]->peer->peer = cables[i];
	}
}

/* Nothing is cleaned up after a failure: the guest is thrown away. */
static int __init softib_init(void)
{
	unsigned int i;
	int error = 0;

	if (hosts < 2 || hosts > MAX_HOSTS || ports < (hosts > 2 ? 2 : 1) || ports > MAX_PORTS)
		return -EINVAL;
	/* ib_ipoib reads the parent's NUMA node and name, so there has to be one. */
	parent = root_device_register("softib");
	if (IS_ERR(parent))
		return PTR_ERR(parent);
	for (i = 0; i < hosts; i++) {
		hcas[i] = make_hca(i);
		if (!hcas[i])
			return -ENOMEM;
	}
	lay_cables();
	for (i = 0; i < hosts && !error; i++)
		error = ib_register_device(&hcas[i]->ib, "softib%d", NULL);
	return error;
}
module_init(softib_init);

static void __exit softib_exit(void)
{
	unsigned int i;

	for (i = 0; i < hosts; i++)
		ib_unregister_device(&hcas[i]->ib);
	for (i = 0; i < hosts; i++)
		ib_dealloc_device(&hcas[i]->ib);
	root_device_unregister(parent);
}
module_exit(softib_exit);

MODULE_DESCRIPTION("Software InfiniBand adapters, for tests");
MODULE_LICENSE("Dual MIT/GPL");
