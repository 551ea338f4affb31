package kv

import (
	"bytes"
	"container/heap"
	"container/list"
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/zero/zero"
)

// Memory is the backend "memory", which keeps keys in this process. Past
// KV_MEMORY_MAX_BYTES, it evicts those that were used least recently.
func Memory() Backend {
	const sizeKey = "KV_MEMORY_MAX_BYTES"
	return Backend{Name: "memory", EnvVars: []string{sizeKey}, Open: func(app *zero.App) (Storage, error) {
		r := app.Config.Reader()
		m := &memory{maxSize: r.Int(sizeKey, 64<<20, 1<<10, math.MaxInt), entries: map[string]*entry{}}
		return m, r.Err()
	}}
}

// entryOverhead is about what an entry takes beside its key and value.
const entryOverhead = 200

type memory struct {
	maxSize int

	mu       sync.Mutex
	size     int
	entries  map[string]*entry
	byUse    list.List // of *entry, the most recent first
	byExpiry expiryHeap
}

type entry struct {
	key       string
	value     []byte    // never changed
	expires   time.Time // zero for never, and then it is not in the heap
	use       *list.Element
	heapIndex int
}

func (e *entry) size() int { return len(e.key) + len(e.value) + entryOverhead }

func (m *memory) Get(_ context.Context, key string) ([]byte, error) {
	m.mu.Lock()
	found := m.find(key)
	m.mu.Unlock()
	if found == nil {
		return nil, ErrNotFound
	}
	return bytes.Clone(found.value), nil
}

func (m *memory) Set(_ context.Context, key string, value []byte, lifetime time.Duration) error {
	_, err := m.setIf(key, value, lifetime, func(*entry) bool { return true })
	return err
}

func (m *memory) SetIfAbsent(_ context.Context, key string, value []byte, lifetime time.Duration) (bool, error) {
	return m.setIf(key, value, lifetime, func(current *entry) bool { return current == nil })
}

func (m *memory) CompareAndSwap(_ context.Context, key string, old, value []byte, lifetime time.Duration) (bool, error) {
	return m.setIf(key, value, lifetime, func(current *entry) bool { return current != nil && bytes.Equal(current.value, old) })
}

func (m *memory) Delete(_ context.Context, key string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.remove(m.entries[key])
	return nil
}

func (m *memory) setIf(key string, value []byte, lifetime time.Duration, allowed func(current *entry) bool) (bool, error) {
	added := &entry{key: key, value: bytes.Clone(value)}
	if added.size() > m.maxSize {
		return false, errors.New("the value does not fit in KV_MEMORY_MAX_BYTES")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	current := m.find(key)
	if !allowed(current) {
		return false, nil
	}
	m.remove(current)
	for m.size+added.size() > m.maxSize {
		m.remove(m.byUse.Back().Value.(*entry))
	}
	m.entries[key], added.use = added, m.byUse.PushFront(added)
	m.size += added.size()
	if lifetime > 0 {
		added.expires = time.Now().Add(lifetime)
		heap.Push(&m.byExpiry, added)
	}
	return true, nil
}

// find first removes all that has expired, so that no live key is evicted in its place.
func (m *memory) find(key string) *entry {
	for now := time.Now(); len(m.byExpiry) > 0 && !m.byExpiry[0].expires.After(now); {
		m.remove(m.byExpiry[0])
	}
	found := m.entries[key]
	if found != nil {
		m.byUse.MoveToFront(found.use)
	}
	return found
}

func (m *memory) remove(e *entry) {
	if e == nil {
		return
	}
	delete(m.entries, e.key)
	m.byUse.Remove(e.use)
	m.size -= e.size()
	if !e.expires.IsZero() {
		heap.Remove(&m.byExpiry, e.heapIndex)
	}
}

// An expiryHeap is a [heap.Interface] whose first entry expires soonest.
type expiryHeap []*entry

func (h expiryHeap) Len() int           { return len(h) }
func (h expiryHeap) Less(i, j int) bool { return h[i].expires.Before(h[j].expires) }

func (h expiryHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex, h[j].heapIndex = i, j
}

func (h *expiryHeap) Push(added any) {
	added.(*entry).heapIndex = len(*h)
	*h = append(*h, added.(*entry))
}

func (h *expiryHeap) Pop() any {
	last := len(*h) - 1
	removed := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return removed
}
