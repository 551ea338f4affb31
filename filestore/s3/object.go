package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"

	"github.com/zero/zero/filestore/internal/driver"
)

func (b *bucket) Open(ctx context.Context, name string, readAll bool) (io.ReadSeekCloser, driver.Info, error) {
	var (
		body  io.ReadCloser
		found minio.ObjectInfo
		err   error
	)
	ctx, cancel := context.WithCancel(ctx)
	if readAll {
		body, found, _, err = b.client.GetObject(ctx, b.name, name, minio.GetObjectOptions{})
	} else {
		found, err = b.client.StatObject(ctx, b.name, name, minio.StatObjectOptions{})
	}
	if err == nil && found.Size < 0 {
		err = errors.New("the response has no Content-Length")
	}
	if err != nil {
		defer cancel()
		return nil, driver.Info{}, translate(ctx, err)
	}
	info := infoOf(found)
	return &object{ctx: ctx, cancel: cancel, bucket: b, info: info, body: body, bodyEnd: info.Size}, info, nil
}

// An object reads one version, with a new request after each seek.
type object struct {
	ctx    context.Context
	cancel context.CancelFunc
	bucket *bucket
	info   driver.Info

	// For several ranges, http.ServeContent reads on a goroutine that may outlast it.
	mu              sync.Mutex
	closed          bool
	offset          int64
	body            io.ReadCloser // may be nil
	bodyAt, bodyEnd int64         // the part of the object that is left in body
}

func (o *object) Read(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.closed:
		return 0, fs.ErrClosed
	case o.offset >= o.info.Size:
		return 0, io.EOF
	}
	if err := o.request(o.info.Size); err != nil {
		return 0, err
	}
	n, err := o.body.Read(p)
	o.offset += int64(n)
	o.bodyAt = o.offset
	if err != nil {
		o.closeBody()
	}
	if o.offset == o.bodyEnd {
		return n, nil
	}
	return n, translate(o.ctx, err)
}

func (o *object) Prefetch(length int64) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if length == 0 {
		return nil
	}
	return o.request(o.offset + length)
}

// request asks for the bytes from the offset to end, unless body is already there.
func (o *object) request(end int64) error {
	if o.body != nil && o.bodyAt == o.offset && o.bodyAt < o.bodyEnd {
		return nil
	}
	o.closeBody()
	var options minio.GetObjectOptions
	options.Set("Range", fmt.Sprintf("bytes=%d-%d", o.offset, end-1))
	options.Set("If-Match", `"`+o.info.ETag+`"`)
	body, found, header, err := o.bucket.client.GetObject(o.ctx, o.bucket.name, o.info.Name, options)
	if code := minio.ToErrorResponse(err).Code; code == minio.NoSuchKey || code == minio.InvalidRange {
		return driver.ErrChanged
	}
	if err != nil {
		return translate(o.ctx, err)
	}
	// A server or proxy may ignore either header.
	switch {
	case found.ETag != o.info.ETag:
		err = driver.ErrChanged
	case end-o.offset != o.info.Size && !strings.HasPrefix(header.Get("Content-Range"), fmt.Sprintf("bytes %d-", o.offset)):
		err = errors.New("S3 ignored the range")
	default:
		o.body, o.bodyAt, o.bodyEnd = body, o.offset, end
		return nil
	}
	body.Close()
	return err
}

func (o *object) Seek(offset int64, whence int) (int64, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch whence {
	case io.SeekCurrent:
		offset += o.offset
	case io.SeekEnd:
		offset += o.info.Size
	}
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	o.offset = offset
	return offset, nil
}

func (o *object) Close() error {
	o.cancel() // ends a Read that holds the lock
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.closeBody()
	return nil
}

func (o *object) closeBody() {
	if o.body != nil {
		o.body.Close()
		o.body = nil
	}
}
