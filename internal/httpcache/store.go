package httpcache

import (
	"container/list"
	"crypto/sha256"
	"slices"
	"strings"
	"sync"
	"time"
)

// slotSize is the memory that the Store's own list and maps take for one entry.
const slotSize = 768

// A Key is the hash of a request's URL and headers, so the Store holds no credential.
type Key [sha256.Size]byte

// A Store holds entries up to a size, and drops the least recently used first.
// It is safe for concurrent use.
type Store struct {
	maxBytes int

	mu      sync.Mutex
	bytes   int
	recent  list.List // of *slot, the most recently used first
	slots   map[Key]*list.Element
	keys    map[string]map[Key]struct{} // by URL
	fetches map[string][]*Fetch         // those under way, by URL, the earliest first
}

type slot struct {
	key   Key
	url   string
	entry *Entry // nil if it only notes that nobody should wait
	size  int
	// alone is set if the latest response was of no use to the callers who waited for it.
	alone bool
}

// A Fetch is a request that is under way.
type Fetch struct {
	Done   chan struct{}
	Result Result // set before Done is closed

	key    Key
	url    string
	policy Policy
	waited bool
}

// A Policy is how a caller sends its request. Callers share a Fetch only if theirs are equal.
type Policy struct {
	Timeout time.Duration
	NoRetry bool
}

// A Result is how a Fetch ended. If it is zero, as after its caller's
// cancellation, another caller takes over.
type Result struct {
	Entry *Entry // a response for the callers who waited
	Err   error  // a failure for them
	Alone bool   // each must fetch its own

	Store *Entry // the key's new entry
	Drop  bool   // the key's entry no longer holds
}

// NewStore returns an empty Store.
func NewStore(maxBytes int) *Store {
	return &Store{maxBytes: maxBytes, slots: map[Key]*list.Element{}, keys: map[string]map[Key]struct{}{}, fetches: map[string][]*Fetch{}}
}

// Bytes returns the memory that the entries take.
func (s *Store) Bytes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bytes
}

// Get returns key's entry, fresh or not, or nil.
func (s *Store) Get(key Key) *Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.use(key).entry
}

func (s *Store) use(key Key) slot {
	element := s.slots[key]
	if element == nil {
		return slot{}
	}
	s.recent.MoveToFront(element)
	return *element.Value.(*slot)
}

// Begin returns a Fetch for the caller to wait for, if share allows it, or else
// one that it owns and must give to End. It returns nil if key's entry is no longer seen.
func (s *Store) Begin(url string, key Key, seen *Entry, policy Policy, share bool) (f *Fetch, owned bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := s.use(key)
	if current.entry != seen {
		return nil, false
	}
	if share && !current.alone && (seen == nil || seen.lifetime > 0) {
		for _, f := range s.fetches[url] {
			if f.key == key && f.policy == policy {
				f.waited = true
				return f, false
			}
		}
	}
	f = &Fetch{Done: make(chan struct{}), key: key, url: url, policy: policy}
	s.fetches[url] = append(s.fetches[url], f)
	return f, true
}

// End wakes those who wait for f. It stores the result, unless the URL was
// invalidated meanwhile or a later fetch of the key has had its response.
func (s *Store) End(f *Fetch, result Result) {
	f.Result = result
	defer close(f.Done)
	s.mu.Lock()
	defer s.mu.Unlock()
	fetches := s.fetches[f.url]
	i := slices.Index(fetches, f)
	if i < 0 {
		return
	}
	decides := result.Drop || result.Store != nil
	earlier, later := fetches[:i], fetches[i+1:]
	if decides { // an earlier fetch may hold an older state
		earlier = slices.DeleteFunc(earlier, func(other *Fetch) bool { return other.key == f.key })
	}
	if len(earlier)+len(later) == 0 {
		delete(s.fetches, f.url)
	} else {
		s.fetches[f.url] = slices.Delete(fetches, len(earlier), i+1)
	}
	if !decides {
		return
	}
	alone := result.Alone && (f.waited || s.use(f.key).alone)
	s.remove(f.key)
	if result.Store != nil || alone {
		s.add(&slot{key: f.key, url: strings.Clone(f.url), entry: result.Store, alone: alone})
	}
}

// Invalidate drops every entry for url, whoever fetched it. A fetch of it that
// is under way may hold the old state, so it is neither stored nor joined.
func (s *Store) Invalidate(url string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.fetches, url)
	for key := range s.keys[url] {
		s.remove(key)
	}
}

func (s *Store) add(added *slot) {
	added.size = slotSize + len(added.url)
	if added.entry != nil {
		added.size += added.entry.size()
	}
	if added.size > s.maxBytes {
		return
	}
	for s.bytes+added.size > s.maxBytes {
		s.remove(s.recent.Back().Value.(*slot).key)
	}
	if s.keys[added.url] == nil {
		s.keys[added.url] = map[Key]struct{}{}
	}
	s.keys[added.url][added.key] = struct{}{}
	s.slots[added.key] = s.recent.PushFront(added)
	s.bytes += added.size
}

func (s *Store) remove(key Key) {
	element := s.slots[key]
	if element == nil {
		return
	}
	removed := s.recent.Remove(element).(*slot)
	s.bytes -= removed.size
	delete(s.slots, key)
	delete(s.keys[removed.url], key)
	if len(s.keys[removed.url]) == 0 {
		delete(s.keys, removed.url)
	}
}
