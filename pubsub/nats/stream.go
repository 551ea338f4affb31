package nats

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/zero/zero/pubsub/internal/format"
)

// formatKey is in the metadata of a stream that zero made, and so may trim.
const formatKey = "zero.format"

// groupSubject is the start of the subjects that only one group uses.
func groupSubject(topic, group string) string {
	return topic + "/zero." + format.GroupName(topic, group)
}

func resendSubject(topic, group string) string { return groupSubject(topic, group) + ".resend" }

// ensureStream makes sure that the stream exists and takes topic's subjects. They are
// added one topic at a time, as a stream of ">" would swallow all other traffic.
func (b *broker) ensureStream(ctx context.Context, topic string) (jetstream.Stream, error) {
	if err := b.checkConnected(); err != nil {
		return nil, err
	}
	select {
	case b.streamLock <- struct{}{}:
		defer func() { <-b.streamLock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	wanted := []string{topic, format.DeadTopic(topic), topic + "/zero.>"}
	for { // reads back what it wrote, as another process may be writing too
		stream, err := b.js.Stream(ctx, b.stream)
		switch {
		case errors.Is(err, jetstream.ErrStreamNotFound):
			// Interest retention would drop what comes before a topic's first group.
			_, err = b.js.CreateStream(ctx, jetstream.StreamConfig{
				Name: b.stream, Subjects: wanted, Replicas: b.replicas, Storage: jetstream.FileStorage,
				Retention: jetstream.LimitsPolicy, Discard: jetstream.DiscardNew, Metadata: map[string]string{formatKey: format.Version},
			})
		case err == nil:
			config := stream.CachedInfo().Config
			missing := slices.DeleteFunc(slices.Clone(wanted), func(subject string) bool { return anyMatches(config.Subjects, subject) })
			if len(missing) == 0 {
				b.knownTopics.Store(topic, true)
				return stream, nil
			}
			config.Subjects = append(config.Subjects, missing...)
			_, err = b.js.UpdateStream(ctx, config)
		}
		if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return nil, err
		}
	}
}

// anyMatches reports whether one of patterns takes all that subject stands for.
func anyMatches(patterns []string, subject string) bool {
	tokens := strings.Split(subject, ".")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		wanted := strings.Split(pattern, ".")
		for i, token := range tokens[:min(len(tokens), len(wanted))] {
			if wanted[i] == ">" {
				return true
			}
			if wanted[i] != token && (wanted[i] != "*" || token == ">") {
				return false
			}
		}
		return len(wanted) == len(tokens)
	})
}

// trim deletes the messages that every consumer of the topic has acknowledged.
// Dead letters stay until they are resent, even if a group subscribes to them.
func (b *broker) trim(ctx context.Context, topic, group string) error {
	stream, err := b.ensureStream(ctx, topic)
	if err != nil || stream.CachedInfo().Config.Metadata[formatKey] == "" {
		return err
	}
	floors := map[string]uint64{topic: math.MaxUint64, resendSubject(topic, group): math.MaxUint64}
	if format.IsDeadTopic(topic) {
		delete(floors, topic)
	}
	consumers := stream.ListConsumers(ctx)
	for info := range consumers.Info() {
		filters := append([]string{info.Config.FilterSubject}, info.Config.FilterSubjects...)
		takesAll := len(filters) == 1 && filters[0] == ""
		for subject, floor := range floors {
			if takesAll || anyMatches(filters, subject) {
				floors[subject] = min(floor, info.AckFloor.Stream)
			}
		}
	}
	if err := errors.Join(consumers.Err(), ctx.Err()); err != nil {
		return err
	}
	for subject, floor := range floors {
		if floor > 0 && floor < math.MaxUint64 {
			err = errors.Join(err, stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(floor+1)))
		}
	}
	return err
}

func (b *broker) RemoveGroup(ctx context.Context, topic, group string) error {
	stream, err := b.js.Stream(ctx, b.stream)
	if err != nil {
		return err
	}
	if err := stream.DeleteConsumer(ctx, format.GroupName(topic, group)); err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(groupSubject(topic, group)+".>"))
}
