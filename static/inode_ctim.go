//go:build linux || openbsd || dragonfly || solaris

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
	return inode{device: uint64(stat.Dev), number: stat.Ino, changed: stat.Ctim.Nano()} //nolint:unconvert // Dev's type varies
}
