package static

import (
	"embed"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"time"

	"github.com/zero/zero/internal/content"
)

const (
	// timestampStep is the coarsest step in which file systems record time. Two
	// changes within one step may leave the same timestamps.
	timestampStep = 2 * time.Second
	// maxHashedBytes bounds how long a first request waits for a file's ETag.
	maxHashedBytes = 16 << 20
	cachedETags    = 8192
)

// earliestRealTime is later than the fixed dates, such as 1970 and 1980, that
// reproducible builds give every file.
var earliestRealTime = time.Date(2000, 1, 2, 0, 0, 0, 0, time.UTC)

// A version identifies one state of a file without reading it. Size and
// modification time are not enough, since build tools set the time; no program
// can set the inode's change time.
type version struct {
	size     int64
	modified int64 // Unix nanoseconds, or 0 if there is no real time
	inode    inode
	embedded fs.FileInfo // set for a file of an embed.FS, which never changes
}

// An inode is zero where the system or the fs.FS does not report one.
type inode struct {
	device, number uint64
	changed        int64 // Unix nanoseconds
}

// embeddedInfo is the type that describes the files of an embed.FS, also behind
// fs.Sub. Each file has one pointer of that type.
var embeddedInfo = func() reflect.Type {
	info, _ := fs.Stat(embed.FS{}, ".")
	return reflect.TypeOf(info)
}()

func versionOf(info fs.FileInfo) version {
	v := version{size: info.Size(), inode: inodeOf(info)}
	if modified := info.ModTime(); modified.After(earliestRealTime) {
		v.modified = modified.UnixNano()
	}
	if reflect.TypeOf(info) == embeddedInfo {
		v.embedded = info
	}
	return v
}

// isSettled reports whether any change to the file from now on will give it another version.
func (v version) isSettled() bool {
	return v.embedded != nil || v.inode.changed != 0 && time.Since(time.Unix(0, v.inode.changed)) > timestampStep
}

// dates returns the validators but for the ETag.
func (v version) dates() content.Validators {
	if v.modified == 0 {
		return content.Validators{}
	}
	return content.Validators{
		Modified:  time.Unix(0, v.modified),
		Backdated: v.inode.changed != 0 && time.Duration(v.inode.changed-v.modified).Abs() > timestampStep,
	}
}

// etags saves hashing a file at each request. A version means the same content
// to every Dir and fs.FS, so the process has one cache.
var etags = cache[version, string]{capacity: cachedETags}

// etag hashes body, the file's content, unless that would take too long.
func (v version) etag(body io.ReadSeeker) (string, error) {
	if !v.isWorthHashing() {
		if v.modified == 0 && v.inode.changed == 0 {
			return "", nil
		}
		return fmt.Sprintf(`"%x-%x-%x-%x"`, v.size, v.modified, v.inode.number, v.inode.changed), nil
	}
	if etag, ok := etags.get(v); ok {
		return etag, nil
	}
	settled := v.isSettled() // before the read, which a change may follow
	etag, err := content.ETag(body)
	if err != nil {
		return "", err
	}
	if settled {
		etags.put(v, etag, 1)
	}
	_, err = body.Seek(0, io.SeekStart)
	return etag, err
}

func (v version) isWorthHashing() bool {
	switch {
	case v.embedded != nil:
		return true
	case v.inode.changed == 0 && v.modified != 0: // it would be hashed at each request, and its date will do
		return v.size <= maxCachedFileBytes
	}
	return v.size <= maxHashedBytes
}
