package mqtt

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

// The values of a member's record.
const (
	present = "present"
	gone    = "gone"
)

// A groupState is a member's copy of its group's retained messages: a record of
// the inbox, one for each member that has a session, and the counts of crashes.
type groupState struct {
	mu      sync.Mutex
	records map[string]record // by topic
}

type record struct {
	value   string
	updated time.Time // by this process's clock, so that clocks need not agree
}

func (s *groupState) apply(updates ...*packets.Publish) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, update := range updates {
		if len(update.Payload) == 0 {
			delete(s.records, update.Topic)
		} else {
			s.records[update.Topic] = record{string(update.Payload), time.Now()}
		}
	}
}

func (s *groupState) value(topic string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.records[topic].value
}

// members returns the IDs of the records under prefix, oldest first. A member is
// absent if its record says so, or has not been renewed for a lease.
func (s *groupState) members(prefix string, lease time.Duration) (live, absent []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for topic, r := range s.records {
		switch id, ok := strings.CutPrefix(topic, prefix); {
		case !ok:
		case r.value == present && time.Since(r.updated) < lease:
			live = append(live, id)
		default:
			absent = append(absent, id)
		}
	}
	slices.Sort(live)
	slices.Sort(absent)
	return live, absent
}
