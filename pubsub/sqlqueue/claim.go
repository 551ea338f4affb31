package sqlqueue

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/zero/zero/sqldb"
)

// These bound one dispatch, and with it the time for which locks are held.
const (
	maxBatchRows  = 500
	maxBatchBytes = 8 << 20
)

// dispatch moves the topic's oldest messages, up to the ID last, to its groups. It
// reports whether there were any. Like claim, it starts at the oldest row each
// time: one that remembered its place would skip rows that commit late.
func (s store) dispatch(ctx context.Context, topic string, last int64) (moved bool, err error) {
	if s.isPostgres() {
		return sqldb.One[bool](ctx, s.db, "select zero_pubsub_dispatch($1, $2, $3, $4)", topic, last, maxBatchRows, maxBatchBytes)
	}
	err = s.tx(ctx, func(ctx context.Context) error {
		moved, err = s.dispatchInTx(ctx, topic, last)
		return err
	})
	return moved, err
}

func (s store) dispatchInTx(ctx context.Context, topic string, last int64) (moved bool, err error) {
	if groups, err := s.lockGroups(ctx, topic); err != nil || groups == 0 {
		return false, err
	}
	oldest, err := sqldb.All[struct{ ID, Size int64 }](ctx, s.db,
		"select id, length(body) as size from zero_pubsub_messages"+s.byTopic+" where topic = ? and id <= ? order by id limit ?", topic, last, maxBatchRows)
	if err != nil || len(oldest) == 0 {
		return false, err
	}
	var ids []int64
	var size int64
	for _, message := range oldest {
		ids = append(ids, message.ID)
		if size += message.Size; size >= maxBatchBytes {
			break
		}
	}
	list := idList(ids)
	// The groups are read after the messages, so none that registered before a commit is missed.
	if _, err := s.exec(ctx, `insert into zero_pubsub_deliveries (group_id, message_id, headers, body)
		select g.id, m.id, m.headers, m.body from zero_pubsub_messages m join zero_pubsub_groups g on g.topic = m.topic and g.starts_after < m.id
		where m.id in `+list+" order by m.id"); err != nil {
		return false, err
	}
	_, err = s.exec(ctx, s.deleteFrom("zero_pubsub_messages")+" where id in "+list)
	return true, err
}

// claim leases up to limit of the group's rows, oldest first, and dispatches more
// if it is short of them. If there is nothing to do, it only reads.
func (c *consumer) claim(ctx context.Context, limit int) (rows []row, err error) {
	c.clearAcked()
	group := c.group.Load()
	if c.isPostgres() {
		rows, err = sqldb.All[row](ctx, c.db, "select id, message_id, claims, headers, body from zero_pubsub_claim($1, $2, $3, $4, $5, $6, $7)",
			c.Topic, group, c.holder, c.Lease.Milliseconds(), limit, maxBatchRows, maxBatchBytes)
		slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.ID, b.ID) })
		return rows, err
	}
	free := " from zero_pubsub_deliveries" + c.byGroup + " where group_id = ? and leased_until <= " + c.now()
	has, err := sqldb.One[struct{ Deliveries, Messages bool }](ctx, c.db,
		"select exists (select 1"+free+") as deliveries, exists (select 1 from zero_pubsub_messages"+c.byTopic+" where topic = ?) as messages", group, c.Topic)
	if err != nil || !has.Deliveries && !has.Messages {
		return nil, err
	}
	err = c.tx(ctx, func(ctx context.Context) error {
		if !has.Deliveries {
			if _, err := c.dispatchInTx(ctx, c.Topic, math.MaxInt64); err != nil {
				return err
			}
		}
		rows, err = sqldb.All[row](ctx, c.db, "select id, message_id, claims + 1 as claims, headers, body"+free+" order by id limit ?"+c.skipLocked, group, limit)
		if err != nil || len(rows) == 0 {
			return err
		}
		ids := make([]int64, len(rows))
		for i, r := range rows {
			ids[i] = r.ID
		}
		_, err = c.exec(ctx, fmt.Sprintf("update zero_pubsub_deliveries%s set holder = %d, leased_until = %s, claims = claims + 1 where id in %s",
			c.byID, c.holder, c.leaseEnd, idList(ids)))
		return err
	})
	return rows, err
}
