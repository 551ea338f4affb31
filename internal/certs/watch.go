// Package certs loads TLS certificates from PEM files, and notices when the
// files are renewed.
package certs

import (
	"crypto/sha256"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const checkInterval = time.Second

// A Watcher holds a value made from files, and makes it again when they
// change. It has no goroutine and needs no closing. It is safe for concurrent
// use.
type Watcher[T any] struct {
	load    func() (T, error)
	onError func(error)
	files   []string
	origin  time.Time

	value     atomic.Pointer[T]
	nextCheck atomic.Int64 // a time.Duration since origin

	checking sync.Mutex
	loaded   fingerprint // what value was made from
	reported fingerprint // what onError last heard about
}

type fingerprint [sha256.Size]byte

// Watch calls load, and fails if it does. Later loads that fail leave the last
// good value in place and call onError, which may be nil, once for each state
// of the files.
func Watch[T any](load func() (T, error), onError func(error), files ...string) (*Watcher[T], error) {
	w := &Watcher[T]{load: load, onError: onError, files: files, origin: time.Now()}
	w.loaded = w.fingerprint()
	value, err := load()
	if err != nil {
		return nil, err
	}
	w.value.Store(&value)
	w.nextCheck.Store(int64(checkInterval))
	return w, nil
}

// Get returns the identical value until the files change. At most once a
// second, one caller looks at them; the others do not wait for it.
func (w *Watcher[T]) Get() T {
	now, due := time.Since(w.origin), w.nextCheck.Load()
	if int64(now) >= due && w.nextCheck.CompareAndSwap(due, int64(now+checkInterval)) && w.checking.TryLock() {
		defer w.checking.Unlock()
		w.reloadIfChanged()
	}
	return *w.value.Load()
}

func (w *Watcher[T]) reloadIfChanged() {
	// Taken before the load, so that a write during it shows at the next check.
	current := w.fingerprint()
	if current != w.loaded {
		value, err := w.load()
		if err != nil {
			if current != w.reported && w.onError != nil {
				w.onError(err)
			}
			w.reported = current
			return
		}
		w.value.Store(&value)
	}
	w.loaded, w.reported = current, fingerprint{}
}

// fingerprint goes by content, since a renewal may keep a file's size and time
// or only swap a symlink above it.
func (w *Watcher[T]) fingerprint() fingerprint {
	var sums []byte
	for _, file := range w.files {
		content, _ := os.ReadFile(file) // unreadable counts as empty; load says why
		sum := sha256.Sum256(content)
		sums = append(sums, sum[:]...)
	}
	return sha256.Sum256(sums)
}
