package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// scanTimeout limits each fetch of a scan.
const scanTimeout = 30 * time.Second

// An offsetRange is the offsets that a partition holds: from start, and before end.
type offsetRange struct{ start, end int64 }

// offsetRanges returns the partitions of topic that hold records. A missing topic has none.
func (b *broker) offsetRanges(ctx context.Context, topic string) (map[int32]offsetRange, error) {
	starts, err := b.admin.ListStartOffsets(ctx, topic)
	if err == nil {
		err = starts.Error()
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	ends, err := b.admin.ListEndOffsets(ctx, topic)
	ranges := map[int32]offsetRange{}
	ends.Each(func(end kadm.ListedOffset) {
		if start := starts[topic][end.Partition].Offset; start < end.Offset {
			ranges[end.Partition] = offsetRange{start, end.Offset}
		}
	})
	return ranges, errors.Join(err, ends.Error())
}

// scan visits the records that topic holds now.
func (b *broker) scan(ctx context.Context, topic string, visit func(*kgo.Record) error) error {
	unread, err := b.offsetRanges(ctx, topic)
	if err != nil || len(unread) == 0 {
		return err
	}
	// A control record may be what reaches the end of a partition.
	client, err := b.newClient(kgo.ConsumeTopics(topic), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	for len(unread) > 0 {
		limited, cancel := context.WithTimeout(ctx, scanTimeout)
		fetches := client.PollFetches(limited)
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading %s: %w", topic, err)
		}
		for record := range fetches.RecordsAll() {
			end := unread[record.Partition].end
			if record.Offset+1 >= end {
				delete(unread, record.Partition)
			}
			if record.Offset < end && !record.Attrs.IsControl() {
				if err := visit(record); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
