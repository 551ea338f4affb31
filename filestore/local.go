package filestore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/filestore/internal/driver"
	"github.com/zero/zero/internal/backend"
)

const (
	// tempDir holds puts in progress. No valid name can reach it.
	tempDir = ".zero-tmp"
	// abandonedAfter is how long a temporary file goes unwritten before it counts
	// as left by a crash. A newer one may belong to another process.
	abandonedAfter = time.Hour
	// renameAttempts allows for other processes, which remove directories that they find empty.
	renameAttempts = 5

	dirMode, fileMode = 0o750, 0o640
)

// Local returns the backend "local", which keeps files under FILE_STORE_ROOT.
func Local() Backend {
	const rootKey = "FILE_STORE_ROOT"
	choice := backend.Choice{Names: []string{"local"}, EnvVars: []string{rootKey}}
	return Backend(driver.NewBackend(choice, func(app *zero.App) (driver.Driver, error) {
		return &local{dir: app.Config.Reader().String(rootKey, "./data/files"), listBatch: 1 << 16}, nil
	}))
}

type local struct {
	dir       string
	listBatch int // how many names of a directory a listing holds at once

	root      *os.Root
	foldsCase bool
	tree      sync.Mutex   // held to add or remove a name
	lastSweep atomic.Int64 // Unix seconds
}

func (l *local) Start(ctx context.Context) (err error) {
	if err = os.MkdirAll(l.dir, dirMode); err == nil {
		l.root, err = os.OpenRoot(l.dir)
	}
	if err != nil {
		return fmt.Errorf("FILE_STORE_ROOT: %w", err)
	}
	if err := l.CheckHealth(ctx); err != nil {
		return errors.Join(fmt.Errorf("FILE_STORE_ROOT must be writable: %w", err), l.root.Close())
	}
	_, err = l.root.Lstat(strings.ToUpper(tempDir))
	l.foldsCase = err == nil
	l.sweep()
	return nil
}

func (l *local) Stop(context.Context) error { return l.root.Close() }

func (l *local) CheckHealth(context.Context) error {
	temp, name, err := l.createTemp()
	if err != nil {
		return storeError(err)
	}
	_ = temp.Close() // nothing was written
	return storeError(l.root.Remove(name))
}

func (l *local) createTemp() (file *os.File, name string, err error) {
	if err := l.root.MkdirAll(tempDir, dirMode); err != nil {
		return nil, "", err
	}
	name = path.Join(tempDir, rand.Text())
	file, err = l.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	return file, name, err
}

// sweep removes what crashes left in tempDir. What it cannot remove waits for the next sweep.
func (l *local) sweep() {
	now, last := time.Now(), l.lastSweep.Load()
	if now.Sub(time.Unix(last, 0)) < abandonedAfter || !l.lastSweep.CompareAndSwap(last, now.Unix()) {
		return
	}
	entries, _ := fs.ReadDir(l.root.FS(), tempDir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && now.Sub(info.ModTime()) > abandonedAfter {
			_ = l.root.Remove(path.Join(tempDir, entry.Name()))
		}
	}
}

func (l *local) Put(ctx context.Context, name string, body io.Reader) error {
	l.sweep()
	temp, tempName, err := l.createTemp()
	if err != nil {
		return storeError(err)
	}
	defer l.root.Remove(tempName) //nolint:errcheck // it is gone after the rename
	defer temp.Close()
	if _, err := io.Copy(temp, body); err != nil {
		return storeError(err)
	}
	// The time goes into the ETag, and the kernel's own advances only every few milliseconds.
	if err := errors.Join(l.root.Chtimes(tempName, time.Time{}, time.Now()), temp.Sync(), temp.Close()); err != nil {
		return storeError(err)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := l.moveIntoPlace(tempName, name); err != nil {
		return storeError(err)
	}
	return storeError(l.syncParents(name))
}

func (l *local) moveIntoPlace(tempName, name string) (err error) {
	l.tree.Lock()
	defer l.tree.Unlock()
	for range renameAttempts {
		if err = l.makeRoom(name); err == nil {
			err = l.root.Rename(tempName, name)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err != nil {
		l.removeEmptyParents(name)
	}
	return err
}

func (l *local) makeRoom(name string) error {
	info, err := l.lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return l.root.MkdirAll(path.Dir(name), dirMode)
	case err == nil && info.IsDir() && !l.removeIfNoFiles(name):
		return ErrConflict
	}
	return err
}

// removeIfNoFiles clears directories that a crash left empty.
func (l *local) removeIfNoFiles(dir string) bool {
	for entry, err := range l.entries(dir) {
		if err != nil || !entry.IsDir() || !l.removeIfNoFiles(path.Join(dir, entry.Name())) {
			return false
		}
	}
	return l.removeDir(dir)
}

// removeDir removes only an empty directory: the slash protects a file that has taken its name.
func (l *local) removeDir(dir string) bool { return l.root.Remove(dir+"/") == nil }

func (l *local) removeEmptyParents(name string) {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := l.lstat(dir); err != nil || !info.IsDir() || !l.removeDir(dir) {
			return
		}
	}
}

// syncParents makes a change of name durable, with any directory that was made for it.
func (l *local) syncParents(name string) error {
	if runtime.GOOS == "windows" { // it cannot sync a directory
		return nil
	}
	for name != "." {
		name = path.Dir(name)
		dir, err := l.root.Open(name)
		if err == nil {
			err = errors.Join(dir.Sync(), dir.Close())
		}
		if err != nil && !isMissing(err) {
			return err
		}
	}
	return nil
}

func (l *local) Open(_ context.Context, name string, _ bool) (io.ReadSeekCloser, driver.Info, error) {
	if err := l.checkIsFile(name); err != nil { // first, since opening a FIFO would block
		return nil, driver.Info{}, err
	}
	file, err := l.root.Open(name)
	if err != nil {
		return nil, driver.Info{}, l.lookupError(err)
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = fs.ErrNotExist
	}
	if err != nil {
		file.Close()
		return nil, driver.Info{}, l.lookupError(err)
	}
	return file, localInfo(name, info), nil
}

func localInfo(name string, info fs.FileInfo) driver.Info {
	etag := fmt.Sprintf("%x-%x", info.ModTime().UnixNano(), info.Size())
	return driver.Info{Name: name, Size: info.Size(), ModTime: info.ModTime(), ETag: etag}
}

func (l *local) Delete(_ context.Context, name string) error {
	l.tree.Lock()
	err := l.root.Remove(name)
	l.removeEmptyParents(name)
	l.tree.Unlock()
	if err != nil {
		return l.lookupError(err)
	}
	return storeError(l.syncParents(name))
}
