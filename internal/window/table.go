package window

import (
	"hash/maphash"
	"sync"
	"time"
)

// A full table holds 262,144 windows in 6 MiB.
const (
	shardCount      = 64
	bucketsPerShard = 256
	slotsPerBucket  = 16
)

// A table is a set-associative cache of windows. It keeps only a seeded hash
// of each key, so a long key costs nothing and no client can aim at another's
// bucket.
type table struct {
	seed   maphash.Seed
	shards [shardCount]shard

	mu      sync.Mutex
	unkeyed slot // the window of "", so that a limiter with no keys needs no buckets
}

type shard struct {
	mu      sync.Mutex
	buckets *[bucketsPerShard]bucket // nil until first used
}

type bucket [slotsPerBucket]slot

type slot struct {
	hash  uint64
	end   time.Duration
	calls int // refused ones too, so that a throttled client is the last to be evicted
}

func newTable() *table { return &table{seed: maphash.MakeSeed()} }

// count adds a call to key's window, beginning one of the given length if none
// is open. It returns the calls in that window and the time it has left.
func (t *table) count(key string, now, length time.Duration) (calls int, left time.Duration) {
	if key == "" {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.unkeyed.count(now, length)
	}
	hash := maphash.String(t.seed, key)
	shard := &t.shards[hash%shardCount]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	if shard.buckets == nil {
		shard.buckets = new([bucketsPerShard]bucket)
	}
	return shard.buckets[hash/shardCount%bucketsPerShard].slotOf(hash, now).count(now, length)
}

// slotOf finds hash's slot, or else gives it the one whose loss matters least.
// A flood of new keys therefore evicts its own kind, and nobody is refused for
// lack of room.
func (b *bucket) slotOf(hash uint64, now time.Duration) *slot {
	victim := &b[0]
	for i := range b {
		s := &b[i]
		if s.hash == hash {
			return s
		}
		if weight, least := s.weight(now), victim.weight(now); weight < least || weight == least && s.end < victim.end {
			victim = s
		}
	}
	*victim = slot{hash: hash}
	return victim
}

func (s *slot) weight(now time.Duration) int {
	if now >= s.end {
		return 0
	}
	return s.calls
}

func (s *slot) count(now, length time.Duration) (calls int, left time.Duration) {
	if now >= s.end {
		s.end, s.calls = now+length, 0
	}
	s.calls++
	return s.calls, s.end - now
}
