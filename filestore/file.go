package filestore

import (
	"context"
	"io"
	"io/fs"
	"path"
	"time"
)

// A File is one version of a file, open for reading. If the file is replaced or
// deleted meanwhile, reads go on in that version or fail with [ErrChanged].
// A File is for one goroutine.
type File struct {
	ctx  context.Context
	body io.ReadSeekCloser
	info Info
}

// Info describes the version that f reads.
func (f *File) Info() Info { return f.info }

// Read implements [io.Reader].
func (f *File) Read(p []byte) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, wrap("read", err)
	}
	n, err := f.body.Read(p)
	if err == io.EOF { //nolint:errorlint // io.Reader's contract
		return n, err
	}
	return n, wrap("read", withoutPath(err))
}

// Seek implements [io.Seeker]. It makes no request.
func (f *File) Seek(offset int64, whence int) (int64, error) {
	position, err := f.body.Seek(offset, whence)
	return position, wrap("seek", withoutPath(err))
}

// Close releases the file's descriptor or connection.
func (f *File) Close() error { return wrap("close", withoutPath(f.body.Close())) }

// Stat implements [fs.File].
func (f *File) Stat() (fs.FileInfo, error) { return fileInfo{f.info}, nil }

type fileInfo struct{ info Info }

func (i fileInfo) Name() string       { return path.Base(i.info.Name) }
func (i fileInfo) Size() int64        { return i.info.Size }
func (i fileInfo) ModTime() time.Time { return i.info.ModTime }
func (fileInfo) Mode() fs.FileMode    { return 0o444 }
func (fileInfo) IsDir() bool          { return false }
func (fileInfo) Sys() any             { return nil }

// FS returns the store's files for zero.Context.File, which serves them as
// untrusted content. It has no directories to open, but works with [fs.Sub].
// Give it the handler's context: the files that it opens last as long as ctx.
func (s *Store) FS(ctx context.Context) fs.FS { return storeFS{ctx: ctx, store: s} }

type storeFS struct {
	ctx    context.Context
	store  *Store
	prefix string // empty, or ending in a slash
}

func (f storeFS) Open(name string) (fs.File, error) {
	file, err := f.store.Open(f.ctx, f.prefix+name)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Sub keeps the method ServeFile, which the wrapper of fs.Sub would hide.
func (f storeFS) Sub(dir string) (fs.FS, error) {
	f.prefix += dir + "/"
	return f, wrap("sub", checkPrefix(f.prefix))
}
