package pubsub

import (
	"context"
	"iter"
	"sync/atomic"
	"time"

	"github.com/zero/zero"
)

// A Backend is one kind of broker that a program lists in [Open]. It stores and
// hands out messages. Retries, outages, order by key, metrics and traces are the
// Bus's job.
type Backend struct {
	// Name is the value of PUBSUB_BACKEND that selects it.
	Name string
	// EnvVars are the environment variables that show an intent to use it.
	EnvVars []string
	// Transactional declares that Publish joins the database transaction in its
	// context. Such a backend is opened even if another is selected, as its outbox.
	Transactional bool
	// Check, if set, refuses a topic or header that the broker cannot carry. It
	// does no I/O. For a subscription, the message has only a topic.
	Check func(*Message) error
	// Open checks the settings, and does no I/O that can wait.
	Open func(*zero.App) (Broker, error)
}

// A Broker is an open backend. It must be safe for concurrent use.
//
// It has to keep only a message's Headers and Body: the Bus copies the ID and the
// key into headers. It must not change a message that it is given.
//
// The Bus takes an error to mean that the broker is down, unless it is [Permanent].
type Broker interface {
	// Start must succeed while the broker is down, and connect later. Stop is
	// called after every Consumer is closed.
	zero.Component
	CheckHealth(context.Context) error

	// Publish returns once the broker has stored msg for every group. Batch the
	// calls that come together, but let the end of one's context fail no other.
	Publish(ctx context.Context, msg *Message) error
	// Subscribe registers the group, if it is new, and joins it. The context
	// limits only this call, which is repeated until it succeeds.
	Subscribe(ctx context.Context, sub Subscription) (Consumer, error)

	// AddDeadLetter returns once msg is in the dead-letter topic of msg.Topic,
	// where it must stay even if nobody subscribes to that.
	AddDeadLetter(ctx context.Context, msg *Message) error
	// DeadLetters yields topic's dead letters of all groups, and leaves them in
	// place. It omits those added after it began. The loop may call Resend.
	DeadLetters(ctx context.Context, topic string) iter.Seq2[*Delivery, error]
	// Resend publishes letter.Message so that only group receives it, and then
	// takes it off the dead letters. The letter is one that DeadLetters yielded.
	Resend(ctx context.Context, group string, letter *Delivery) error
}

// A GroupRemover is a [Broker] that keeps messages for a group until it is removed.
type GroupRemover interface {
	// RemoveGroup forgets the group and what waits for it. An unknown group is an error.
	RemoveGroup(ctx context.Context, topic, group string) error
}

// A Subscription is what a [Consumer] reads.
type Subscription struct {
	Topic string
	// Group is any printable text of up to 100 bytes.
	Group string
	// Limit is the most messages that the Bus holds at once.
	Limit int
	// Lease is how long after its holder's last sign of life a message must go
	// to another member of the group.
	Lease time.Duration
}

// A Consumer is one member of a group. The Bus holds a delivery, through all its
// retries, until it passes it to Ack or Release or finds it revoked.
//
// Different methods are called concurrently, but no method twice at once. None
// may keep the slice that it is given. After an error the Bus goes on using the
// Consumer, so it must reconnect by itself.
type Consumer interface {
	// Receive waits for messages and returns at most limit, oldest first. It may
	// return none, or some with an error. If it returns fewer than limit, it is
	// called again at once for the rest. Its context ends only at shutdown.
	Receive(ctx context.Context, limit int) ([]*Delivery, error)
	// Ack removes messages for this group. They come in the order in which they
	// finished, so a broker that acknowledges by position must wait for the gaps.
	// After an error it is called with them again.
	Ack(ctx context.Context, done []*Delivery) error
	// Renew extends the leases of all that the Bus holds, four times in a lease.
	// Some may have just been acknowledged or released.
	Renew(ctx context.Context, held []*Delivery) error
	// Release hands unfinished messages back to the group, at shutdown.
	Release(ctx context.Context, unfinished []*Delivery) error
	// Close sends any acknowledgements that it has buffered, and leaves the group.
	Close(ctx context.Context) error
}

// A BacklogCounter is a [Consumer] that can count the messages that its group has
// not acknowledged. The Bus asks every 10 s.
type BacklogCounter interface {
	Backlog(context.Context) (int64, error)
}

// A CrashCounter is a [Consumer] that can store a number with a group's message,
// 0 at first. The Bus raises it while a handler has a redelivered message, so it
// counts the attempts that the process did not survive. A broker's own delivery
// count cannot: it also rises for messages that were only prefetched.
//
// Its methods are called concurrently, for different deliveries.
type CrashCounter interface {
	Crashes(ctx context.Context, d *Delivery) (int, error)
	SetCrashes(ctx context.Context, d *Delivery, n int) error
}

// A Delivery is a message as a broker hands it out.
type Delivery struct {
	// Message needs Headers and Body. Set its ID from its place in the broker, and
	// its Key if the broker has keys; headers override both.
	Message
	// Redelivered tells that the group has been given it before.
	Redelivered bool
	// Receipt is the backend's own.
	Receipt any

	flags atomic.Uint32
	progress
}

const (
	flagBusy = 1 << iota
	flagRevoked
)

// Revoke tells the Bus that d belongs to another member now, as after a rebalance
// or a lost connection. The Bus begins no further attempt, and passes d to Ack
// only if an attempt under way succeeds. Revoke reports whether there is such an
// attempt, or an Ack to come. To wait for that, call it until it reports false or
// the Ack has come.
func (d *Delivery) Revoke() (busy bool) { return d.flags.Or(flagRevoked)&flagBusy != 0 }

func (d *Delivery) revoked() bool { return d.flags.Load()&flagRevoked != 0 }
func (d *Delivery) begin() bool   { return d.flags.CompareAndSwap(0, flagBusy) }
func (d *Delivery) end()          { d.flags.And(^uint32(flagBusy)) }
