package kafka

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zero/zero/pubsub"
)

const (
	// partHeader holds a name for the set of parts, this part's offset in the
	// body, and the body's length.
	partHeader = "Zero-Dead-Part"
	partFormat = "%s %d %d"
	// minPartBytes ends the halving when it is the headers that are too large.
	minPartBytes = 256
)

// produceInParts stores a dead letter that is too large for one record. If it
// fails, the parts so far are never listed.
func (b *broker) produceInParts(ctx context.Context, letter *pubsub.Message) error {
	set, total := rand.Text(), len(letter.Body)
	for offset, size := 0, (total+1)/2; ; {
		record := newRecord(deadTopic(letter.Topic), letter)
		if record.Key == nil {
			record.Key = []byte(set) // keeps the parts in one partition
		}
		record.Value = letter.Body[offset:min(offset+size, total)]
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: partHeader, Value: fmt.Appendf(nil, partFormat, set, offset, total)})
		switch err := b.produce(ctx, record); {
		case isTooLarge(err) && size > minPartBytes:
			size /= 2
		case err != nil || offset+size >= total:
			return err
		default:
			offset += size
		}
	}
}

// partialBodies holds the parts that have been read, by the name of their set.
type partialBodies map[string][]byte

// join reports whether letter is whole. It gives a last part the whole body.
func (bodies partialBodies) join(letter *pubsub.Message) bool {
	var set string
	var offset, total int
	header, isPart := letter.Headers[partHeader]
	if !isPart {
		return true
	}
	if _, err := fmt.Sscanf(header, partFormat, &set, &offset, &total); err != nil {
		return true // another program's header
	}
	if offset != len(bodies[set]) { // a repeat, or retention has deleted the first parts
		return false
	}
	bodies[set] = append(bodies[set], letter.Body...)
	if len(bodies[set]) < total {
		return false
	}
	letter.Body = bodies[set]
	delete(bodies, set)
	delete(letter.Headers, partHeader)
	if letter.Key == set {
		letter.Key = ""
	}
	return true
}
