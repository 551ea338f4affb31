package sqlqueue

import (
	"context"
	"errors"
	"math/bits"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/zero/zero/internal/transaction"
	"github.com/zero/zero/pubsub"
)

const (
	maxPublishBatch = 64
	// A larger message is inserted alone, so that the database's refusal of it fails no other.
	maxBatchedBytes = 16 << 10
)

var (
	errOtherDatabase = errors.New("the context carries a transaction of another database than the one given to sqlqueue.Backend")
	errStopped       = errors.New("the queue has stopped")
)

type newRow struct {
	topic, headers string
	body           []byte
}

type pendingPublish struct {
	newRow
	ctx    context.Context
	result chan error
}

func (b *broker) Publish(ctx context.Context, msg *pubsub.Message) error {
	headers, body, err := encode(msg)
	if err != nil {
		return pubsub.Permanent(err)
	}
	r := newRow{msg.Topic, headers, body}
	switch {
	case b.appDB.InTx(ctx):
		return b.insert(ctx, store{b.appDB, b.dialect}, r)
	case transaction.In(ctx):
		return pubsub.Permanent(errOtherDatabase)
	case len(headers)+len(body) > maxBatchedBytes:
		return b.insert(ctx, b.store, r)
	}
	return b.insertWithOthers(ctx, r)
}

// insert reads and locks nothing, so it is right at any isolation level and makes
// no other transaction wait.
func (b *broker) insert(ctx context.Context, into store, rows ...newRow) error {
	args := make([]any, 0, 3*len(rows))
	for _, r := range rows {
		args = append(args, r.topic, r.headers, r.body)
	}
	statement := "insert into zero_pubsub_messages (topic, headers, body) values (?, ?, ?)" + strings.Repeat(", (?, ?, ?)", len(rows)-1)
	if _, err := into.exec(ctx, statement, args...); err != nil {
		return err
	}
	for _, r := range rows {
		topic := r.topic // the callback must not keep the body until the commit
		into.db.AfterCommit(ctx, func() { b.wakeups.announce(topic) })
	}
	return nil
}

func (b *broker) insertWithOthers(ctx context.Context, r newRow) error {
	result := make(chan error, 1)
	for queue := b.publishes; ; queue = nil {
		select {
		case queue <- pendingPublish{r, ctx, result}:
		case err := <-result:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-b.running.Done():
			return errStopped
		}
	}
}

// insertBatches gives one commit to the publishes that came during the previous one.
func (b *broker) insertBatches() {
	for {
		select {
		case <-b.running.Done():
			return
		case first := <-b.publishes:
			// A power of two, so that there are few statements to prepare.
			size := 1 << (bits.Len(uint(1+len(b.publishes))) - 1)
			batch := append(make([]pendingPublish, 0, size), first)
			for len(batch) < size {
				batch = append(batch, <-b.publishes)
			}
			b.insertBatch(slices.DeleteFunc(batch, func(p pendingPublish) bool { return p.ctx.Err() != nil }))
		}
	}
}

// insertBatch gives up only when all its publishers have.
func (b *broker) insertBatch(batch []pendingPublish) {
	if len(batch) == 0 {
		return
	}
	ctx, cancel := context.WithCancel(b.running)
	defer cancel()
	var waiting atomic.Int64
	waiting.Store(int64(len(batch)))
	giveUp := func() {
		if waiting.Add(-1) == 0 {
			cancel()
		}
	}
	rows := make([]newRow, len(batch))
	for i, p := range batch {
		rows[i] = p.newRow
		defer context.AfterFunc(p.ctx, giveUp)()
	}
	err := b.insert(ctx, b.store, rows...)
	for _, p := range batch {
		if p.ctx.Err() == nil { // else it returns its own context's error
			p.result <- err
		}
	}
}
