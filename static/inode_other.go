//go:build !(linux || openbsd || dragonfly || solaris || darwin || freebsd || netbsd)

package static

import "io/fs"

func inodeOf(fs.FileInfo) inode { return inode{} }
