package sqlqueue

import (
	"context"
	"database/sql"
	"errors"

	"github.com/zero/zero/sqldb"
)

var errNoGroup = errors.New("the topic has no such group")

type group struct {
	ID int64
	// StartsAfter is the last message that was there before the group. It is 0
	// once those have been dispatched.
	StartsAfter int64
}

func (s store) findGroup(ctx context.Context, topic, name, lock string) (group, error) {
	g, err := sqldb.One[group](ctx, s.db, s.rebind("select id, starts_after from zero_pubsub_groups where topic = ? and name = ?"+lock), topic, name)
	if errors.Is(err, sql.ErrNoRows) {
		err = errNoGroup
	}
	return g, err
}

func (s store) lastMessage(ctx context.Context, topic string) (int64, error) {
	return s.queryInt(ctx, "select coalesce(max(id), 0) from zero_pubsub_messages where topic = ?", topic)
}

// register returns the ID of a group, which it adds if it is new. Every message
// that commits afterwards reaches the group, even if it was written long before.
func (s store) register(ctx context.Context, topic, name string) (int64, error) {
	g, err := s.findGroup(ctx, topic, name, "")
	if errors.Is(err, errNoGroup) {
		if err = s.addGroup(ctx, topic, name); err == nil {
			g, err = s.findGroup(ctx, topic, name, "")
		}
	}
	if err != nil || g.StartsAfter == 0 {
		return g.ID, err
	}
	// An open transaction may hold a lower ID than StartsAfter, so the mark cannot stay.
	for more := true; more; {
		if more, err = s.dispatch(ctx, topic, g.StartsAfter); err != nil {
			return 0, err
		}
	}
	_, err = s.exec(ctx, "update zero_pubsub_groups set starts_after = 0 where id = ?", g.ID)
	return g.ID, err
}

// addGroup gives a topic's first group the messages that wait, and a later one none.
func (s store) addGroup(ctx context.Context, topic, name string) error {
	startsAfter, err := s.queryInt(ctx,
		"select coalesce(max(id), 0) from zero_pubsub_messages where topic = ? and exists (select 1 from zero_pubsub_groups where topic = ?)", topic, topic)
	if err != nil {
		return err
	}
	_, err = s.exec(ctx, "insert into zero_pubsub_groups (topic, name, starts_after) values (?, ?, ?)", topic, name, startsAfter)
	if errors.Is(err, sqldb.ErrConflict) { // another replica was first
		return nil
	}
	return err
}

// lockGroups makes the topic's other dispatches and removals wait for this
// transaction. It returns the number of groups.
func (s store) lockGroups(ctx context.Context, topic string) (int, error) {
	ids, err := sqldb.All[int64](ctx, s.db, s.rebind("select id from zero_pubsub_groups where topic = ? order by name"+s.forUpdate), topic)
	return len(ids), err
}

func (b *broker) RemoveGroup(ctx context.Context, topic, name string) error {
	// An abandoned group may have millions of rows.
	return b.tx(sqldb.WithStatementTimeout(ctx, 0), func(ctx context.Context) error {
		last, err := b.lastMessage(ctx, topic) // first, as a new group may be owed later ones
		if err != nil {
			return err
		}
		groups, err := b.lockGroups(ctx, topic)
		if err != nil {
			return err
		}
		g, err := b.findGroup(ctx, topic, name, "")
		if err != nil {
			return err
		}
		if _, err := b.exec(ctx, "delete from zero_pubsub_groups where id = ?", g.ID); err != nil {
			return err
		}
		if _, err := b.exec(ctx, "delete from zero_pubsub_deliveries where group_id = ?", g.ID); err != nil || groups > 1 {
			return err
		}
		_, err = b.exec(ctx, "delete from zero_pubsub_messages where topic = ? and id <= ?", topic, last)
		return err
	})
}
