package static

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zero/zero/internal/content"
)

const (
	fileCacheBytes     = 32 << 20
	maxCachedFileBytes = 256 << 10
	cachedFileOverhead = 1 << 10 // its headers and bookkeeping

	// Only a file's first checksPerPeriod requests in a period check the disk.
	checksPerPeriod = 250
	checkPeriod     = 250 * time.Millisecond
)

// A cachedFile is one version of a small file, in memory.
type cachedFile struct {
	*content.File
	name     string // within the directory
	diskPath string
	version  version
	settled  bool // any later change to the file also changes version
	load     *loadMeter
}

// readAndCache reads f and caches it under key, in place of previous, which may be nil.
func (d *Dir) readAndCache(key string, f file, previous *cachedFile) (*cachedFile, error) {
	key = strings.Clone(key) // or it would keep its whole request line in memory
	cached := &cachedFile{name: strings.Clone(f.name), diskPath: filepath.Join(d.path, f.name), version: versionOf(f.info)}
	cached.settled = cached.version.isSettled() // before the read, which a change may follow
	if previous != nil {
		cached.load = previous.load
	} else {
		cached.load = &loadMeter{created: time.Now()}
	}
	body := make([]byte, f.info.Size())
	n, err := io.ReadFull(f, body)
	// A file that shrank is being rewritten in place. It is served as it now is.
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("static: reading %s: %w", f.name, err)
	}
	cached.File = content.NewFile(f.name, body[:n], cached.version.dates())
	d.files.put(key, cached, len(body)+len(key)+len(cached.name)+len(cached.diskPath)+cachedFileOverhead)
	return cached, nil
}

// isCurrent costs one system call. That follows links without confining them,
// which is safe: it can only confirm the very file that was opened inside the
// directory.
func (c *cachedFile) isCurrent() bool {
	if !c.settled {
		return false
	}
	info, err := os.Stat(c.diskPath)
	return err == nil && versionOf(info) == c.version
}

// A loadMeter counts a file's requests in each checkPeriod.
type loadMeter struct {
	created   time.Time
	periodEnd atomic.Int64 // a time.Duration since created
	requests  atomic.Int64
}

// skipsCheck counts a request, and reports whether it may skip the check of the disk.
func (m *loadMeter) skipsCheck() bool {
	if now := time.Since(m.created); int64(now) >= m.periodEnd.Load() {
		m.requests.Store(0) // first, so that no request sees the old count in the new period
		m.periodEnd.Store(int64(now + checkPeriod))
	}
	return m.requests.Add(1) > checksPerPeriod
}
