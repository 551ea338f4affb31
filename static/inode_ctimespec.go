//go:build darwin || freebsd || netbsd

package static

import (
	"io/fs"
	"syscall"
)

func inodeOf(info fs.FileInfo) inode {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return inode{}
	}
	return inode{device: uint64(stat.Dev), number: stat.Ino, changed: stat.Ctimespec.Nano()} //nolint:unconvert // Dev's type varies
}
