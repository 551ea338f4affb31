package filestore

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/zero/zero/filestore/internal/driver"
)

func (l *local) List(ctx context.Context, prefix, after string) iter.Seq2[driver.Info, error] {
	return func(yield func(driver.Info, error) bool) {
		dir, _ := path.Split(prefix)
		info, err := l.lstat(path.Clean(dir))
		if err == nil && info.IsDir() {
			err = listing{l, prefix, after, yield}.walk(ctx, dir)
		}
		if errors.Is(err, errListingStopped) || ctx.Err() != nil {
			return
		}
		if err = l.lookupError(err); driver.IsUnavailable(err) {
			yield(driver.Info{}, err)
		}
	}
}

var errListingStopped = errors.New("the caller stopped the listing")

type listing struct {
	*local
	prefix, after string
	yield         func(driver.Info, error) bool
}

// walk yields the files under dir, which is empty or ends in a slash. To sort in
// bounded memory, it reads a large directory once for each batch.
func (l listing) walk(ctx context.Context, dir string) error {
	for last := ""; ; {
		keys, err := l.nextBatch(ctx, dir, last)
		if err != nil {
			return err
		}
		for _, key := range keys {
			if err := l.visit(ctx, key); err != nil && !isMissing(err) { // it may have been deleted since
				return err
			}
		}
		if len(keys) < l.listBatch {
			return nil
		}
		last = keys[len(keys)-1]
	}
}

func (l listing) visit(ctx context.Context, key string) error {
	if strings.HasSuffix(key, "/") {
		return l.walk(ctx, key)
	}
	info, err := l.root.Lstat(key)
	if err == nil && info.Mode().IsRegular() && !l.yield(localInfo(key, info), nil) {
		return errListingStopped
	}
	return err
}

// nextBatch returns the least keys of dir that are greater than last. A directory's
// key ends in a slash, so that it sorts where its files do.
func (l listing) nextBatch(ctx context.Context, dir, last string) (keys []string, err error) {
	keepLeast := func() {
		slices.Sort(keys)
		keys = keys[:min(len(keys), l.listBatch)]
	}
	for entry, err := range l.entries(path.Clean(dir)) {
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		key := dir + entry.Name()
		if entry.IsDir() {
			key += "/"
		}
		isAhead := key > l.after || entry.IsDir() && strings.HasPrefix(l.after, key)
		if isAhead && key > last && strings.HasPrefix(key, l.prefix) && checkSegment(entry.Name()) == nil {
			keys = append(keys, key)
		}
		if len(keys) == 2*l.listBatch {
			keepLeast()
		}
	}
	keepLeast()
	return keys, nil
}

// entries yields those of dir in no order, without holding them all.
func (l *local) entries(dir string) iter.Seq2[fs.DirEntry, error] {
	return func(yield func(fs.DirEntry, error) bool) {
		file, err := l.root.Open(dir)
		if err != nil {
			yield(nil, err)
			return
		}
		defer file.Close()
		for err == nil {
			var entries []fs.DirEntry
			entries, err = file.ReadDir(256)
			for _, entry := range entries {
				if !yield(entry, nil) {
					return
				}
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}
