package static

import "sync"

// A cache holds values up to a total cost, and makes room by dropping arbitrary
// ones, so that a hit needs no bookkeeping. It is safe for concurrent use.
type cache[K comparable, V any] struct {
	capacity int

	mu      sync.RWMutex
	entries map[K]cacheEntry[V]
	used    int
}

type cacheEntry[V any] struct {
	value V
	cost  int
}

func (c *cache[K, V]) get(key K) (V, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	entry, ok := c.entries[key]
	return entry.value, ok
}

func (c *cache[K, V]) put(key K, value V, cost int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removeLocked(key)
	for other := range c.entries {
		if c.used+cost <= c.capacity {
			break
		}
		c.removeLocked(other)
	}
	if c.entries == nil {
		c.entries = map[K]cacheEntry[V]{}
	}
	c.entries[key] = cacheEntry[V]{value, cost}
	c.used += cost
}

func (c *cache[K, V]) remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removeLocked(key)
}

func (c *cache[K, V]) removeLocked(key K) {
	c.used -= c.entries[key].cost
	delete(c.entries, key)
}

func (c *cache[K, V]) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries, c.used = nil, 0
}
