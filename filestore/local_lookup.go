package filestore

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/zero/zero/filestore/internal/driver"
)

// lstat describes name without following a link in any segment. It returns
// ErrConflict if something else is in the name's way.
func (l *local) lstat(name string) (fs.FileInfo, error) {
	if dir := path.Dir(name); dir != "." {
		parent, err := l.lstat(dir)
		if err != nil {
			return nil, err
		}
		if !parent.IsDir() {
			return nil, ErrConflict
		}
	}
	info, err := l.root.Lstat(name)
	if err == nil && l.foldsCase {
		err = l.checkSpelling(name)
	}
	return info, err
}

// checkSpelling keeps "A" from reading or replacing "a" on a file system that
// takes them for the same, as those of macOS and Windows do.
func (l *local) checkSpelling(name string) error {
	for entry, err := range l.entries(path.Dir(name)) {
		if err != nil || entry.Name() == path.Base(name) {
			return err
		}
	}
	return ErrConflict
}

func (l *local) checkIsFile(name string) error {
	info, err := l.lstat(name)
	if err == nil && !info.Mode().IsRegular() {
		err = fs.ErrNotExist
	}
	return l.lookupError(err)
}

// lookupError tells a missing file from a missing root.
func (l *local) lookupError(err error) error {
	if !isMissing(err) {
		return storeError(err)
	}
	if err := l.root.MkdirAll(tempDir, dirMode); err != nil {
		return storeError(err)
	}
	return driver.ErrNotExist
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, ErrConflict)
}

// storeError reports every failure that a name did not cause as an outage.
func storeError(err error) error {
	if err == nil || errors.Is(err, ErrConflict) {
		return err
	}
	return &driver.UnavailableError{Cause: withoutPath(err).Error()}
}

// withoutPath drops the file's name from an error of package os.
func withoutPath(err error) error {
	if link, ok := errors.AsType[*os.LinkError](err); ok {
		return os.NewSyscallError(link.Op, link.Err)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return os.NewSyscallError(failure.Op, withoutPath(failure.Err))
	}
	return err
}
