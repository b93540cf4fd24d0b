// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Completion queues and queue pairs. */
#include <linux/version.h>

#include "softib.h"

static void notify(struct work_struct *work)
{
	struct cq *cq = container_of(work, struct cq, notify);

	local_bh_disable();
	cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
	local_bh_enable();
}

void softib_complete(struct ib_cq *ib, const struct ib_wc *wc)
{
	struct cq *cq = TO(cq, ib);

	if (WARN_ON_ONCE(cq->head - cq->tail == cq->size))
		return;
	cq->ring[cq->head++ % cq->size] = *wc;
	if (cq->armed && ib->comp_handler)
		schedule_work(&cq->notify);
	cq->armed = false;
}

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 11, 0)
static int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr,
		     struct uverbs_attr_bundle *user)
#else
static int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr, struct ib_udata *user)
#endif
{
	struct cq *cq = TO(cq, ib);

	ib->cqe = cq->size = roundup_pow_of_two(attr->cqe);
	cq->ring = kvcalloc(cq->size, sizeof(*cq->ring), GFP_KERNEL);
	INIT_WORK(&cq->notify, notify);
	return cq->ring ? 0 : -ENOMEM;
}

static int destroy_cq(struct ib_cq *ib, struct ib_udata *user)
{
	cancel_work_sync(&TO(cq, ib)->notify);
	kvfree(TO(cq, ib)->ring);
	return 0;
}

static int poll_cq(struct ib_cq *ib, int most, struct ib_wc *wc)
{
	struct cq *cq = TO(cq, ib);
	unsigned long irq;
	int i;

	spin_lock_irqsave(&softib_lock, irq);
	for (i = 0; i < most && cq->tail != cq->head; i++)
		wc[i] = cq->ring[cq->tail++ % cq->size];
	spin_unlock_irqrestore(&softib_lock, irq);
	return i;
}

static int req_notify_cq(struct ib_cq *ib, enum ib_cq_notify_flags flags)
{
	struct cq *cq = TO(cq, ib);
	unsigned long irq;
	int missed;

	spin_lock_irqsave(&softib_lock, irq);
	cq->armed = true;
	missed = (flags & IB_CQ_REPORT_MISSED_EVENTS) && cq->tail != cq->head;
	spin_unlock_irqrestore(&softib_lock, irq);
	return missed;
}

static void flush(struct qp *qp, bool report)
{
	struct ib_wc wc = { .qp = &qp->ib, .opcode = IB_WC_RECV, .status = IB_WC_WR_FLUSH_ERR };
	struct recv *recv, *next;

	list_for_each_entry_safe(recv, next, &qp->recvs, link) {
		wc.wr_id = recv->id;
		if (report)
			softib_complete(qp->ib.recv_cq, &wc);
		list_del(&recv->link);
		kfree(recv);
	}
}

static int create_qp(struct ib_qp *ib, struct ib_qp_init_attr *attr, struct ib_udata *user)
{
	static u32 next_number = 2;
	enum ib_qp_type type = attr->qp_type;
	struct qp *qp = TO(qp, ib);
	unsigned long irq;

	if (type != IB_QPT_SMI && type != IB_QPT_GSI && type != IB_QPT_UD)
		return -EOPNOTSUPP;
	INIT_LIST_HEAD(&qp->recvs);
	qp->signal_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR;
	spin_lock_irqsave(&softib_lock, irq);
	ib->qp_num = type == IB_QPT_SMI ? 0 : type == IB_QPT_GSI ? 1 : next_number++;
	list_add(&qp->link, &TO(hca, ib->device)->qps);
	spin_unlock_irqrestore(&softib_lock, irq);
	return 0;
}

static int modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_udata *user)
{
	struct qp *qp = TO(qp, ib);
	unsigned long irq;

	spin_lock_irqsave(&softib_lock, irq);
	if (mask & IB_QP_QKEY)
		qp->qkey = attr->qkey;
	if (mask & IB_QP_PKEY_INDEX)
		qp->pkey_index = attr->pkey_index;
	if (mask & IB_QP_STATE)
		qp->state = attr->qp_state;
	if (qp->state == IB_QPS_ERR || qp->state == IB_QPS_RESET)
		flush(qp, qp->state == IB_QPS_ERR);
	spin_unlock_irqrestore(&softib_lock, irq);
	return 0;
}

static int destroy_qp(struct ib_qp *ib, struct ib_udata *user)
{
	unsigned long irq;

	spin_lock_irqsave(&softib_lock, irq);
	flush(TO(qp, ib), false);
	list_del(&TO(qp, ib)->link);
	spin_unlock_irqrestore(&softib_lock, irq);
	return 0;
}

static int post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	struct qp *qp = TO(qp, ib);
	unsigned long irq;

	for (; wr; wr = wr->next) {
		struct recv *recv = wr->num_sge <= SGES ? kzalloc(sizeof(*recv), GFP_ATOMIC) : NULL;

		if (!recv) {
			*bad = wr;
			return -ENOMEM;
		}
		recv->id = wr->wr_id;
		recv->sges = wr->num_sge;
		memcpy(recv->sge, wr->sg_list, recv->sges * sizeof(*recv->sge));
		spin_lock_irqsave(&softib_lock, irq);
		list_add_tail(&recv->link, &qp->recvs);
		if (qp->state == IB_QPS_ERR)
			flush(qp, true);
		spin_unlock_irqrestore(&softib_lock, irq);
	}
	return 0;
}

const struct ib_device_ops softib_queue_ops = {
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
	.create_qp = create_qp,
	.modify_qp = modify_qp,
	.destroy_qp = destroy_qp,
	.post_recv = post_recv,
	INIT_RDMA_OBJ_SIZE(ib_cq, cq, ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, qp, ib),
};
