package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"io"
	"path"
	"time"

	"github.com/minio/minio-go/v7"
	"go.uber.org/zap"

	"github.com/zero/zero/filestore/internal/driver"
	"github.com/zero/zero/internal/delay"
)

const (
	maxParts        = 10_000 // S3's limit
	firstBufferSize = 16 << 10

	maxUnaborted       = 1024
	abortRetryInterval = 2 * time.Second
)

// Put sends the parts itself. For an unknown length, minio-go's PutObject allocates
// a whole part however small the file, and cannot abort once ctx is done.
func (b *bucket) Put(ctx context.Context, name string, body io.Reader) error {
	parts := &partReader{body: body, size: b.partSize}
	part, err := parts.next()
	if err != nil {
		return err
	}
	if err := b.checkConflict(ctx, name); err != nil {
		return err
	}
	if !parts.ended {
		return b.putParts(ctx, name, part, parts)
	}
	return b.write(ctx, func(ctx context.Context) error {
		options := minio.PutObjectOptions{DisableContentSha256: true}
		_, err := b.client.PutObject(ctx, b.name, name, bytes.NewReader(part), int64(len(part)), checksum(part), "", options)
		return err
	})
}

// checkConflict refuses what a directory tree cannot hold. S3 would take both "a"
// and "a/b", and MinIO would then leave "a/b" out of its listings.
func (b *bucket) checkConflict(ctx context.Context, name string) error {
	found, err := b.hasFilesUnder(ctx, name)
	for dir := path.Dir(name); dir != "." && !found && err == nil; dir = path.Dir(dir) {
		_, err = b.client.StatObject(ctx, b.name, dir, minio.StatObjectOptions{})
		found, err = err == nil, translate(ctx, err)
		if errors.Is(err, driver.ErrNotExist) {
			err = nil
		}
	}
	if found {
		return driver.ErrConflict
	}
	return err
}

// write runs a request that changes the bucket. Once sent, it outlives ctx by the
// timeout, since only its answer tells what there is to undo.
func (b *bucket) write(ctx context.Context, request func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(b.timeout, cancel) })()
	return translate(ctx, request(extended))
}

// checksum has the server refuse a damaged body. Buckets with Object Lock demand it.
func checksum(part []byte) string {
	sum := md5.Sum(part)
	return base64.StdEncoding.EncodeToString(sum[:])
}

type upload struct{ name, id string }

func (b *bucket) putParts(ctx context.Context, name string, part []byte, rest *partReader) error {
	u := upload{name: name}
	err := b.write(ctx, func(ctx context.Context) (err error) {
		u.id, err = b.client.NewMultipartUpload(ctx, b.name, name, minio.PutObjectOptions{})
		return err
	})
	if err != nil {
		return err
	}
	completed := false
	defer func() { // also if the caller's reader panics
		if !completed {
			b.abort(context.WithoutCancel(ctx), u)
		}
	}()

	var sent []minio.CompletePart
	for len(part) > 0 {
		if len(sent) == maxParts {
			return driver.ErrTooLarge
		}
		err := b.write(ctx, func(ctx context.Context) error {
			options := minio.PutObjectPartOptions{Md5Base64: checksum(part), DisableContentSha256: true}
			stored, err := b.client.PutObjectPart(ctx, b.name, name, u.id, len(sent)+1, bytes.NewReader(part), int64(len(part)), options)
			sent = append(sent, minio.CompletePart{PartNumber: stored.PartNumber, ETag: stored.ETag})
			return err
		})
		if err != nil {
			return err
		}
		if part, err = rest.next(); err != nil {
			return err
		}
	}
	return b.write(ctx, func(ctx context.Context) error {
		_, err := b.client.CompleteMultipartUpload(ctx, b.name, name, u.id, sent, minio.PutObjectOptions{})
		completed = err == nil
		return err
	})
}

// abort discards the parts of u. If the store is down, it queues u for another try and returns false.
func (b *bucket) abort(ctx context.Context, u upload) (settled bool) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	err := b.client.AbortMultipartUpload(ctx, b.name, u.name, u.id)
	if err == nil || minio.ToErrorResponse(err).Code == minio.NoSuchUpload {
		return true
	}
	err = translate(ctx, err)
	if driver.IsUnavailable(err) || ctx.Err() != nil {
		select {
		case b.unaborted <- u:
			return false
		default:
		}
	}
	b.logger.Warn("a failed multipart upload remains in the bucket", zap.Error(err))
	return true
}

func (b *bucket) keepAborting(ctx context.Context) {
	for delay.Sleep(ctx, abortRetryInterval) == nil {
		b.retryAborts(ctx)
	}
}

// retryAborts must be the only receiver of b.unaborted.
func (b *bucket) retryAborts(ctx context.Context) {
	for range len(b.unaborted) {
		if !b.abort(ctx, <-b.unaborted) {
			return
		}
	}
}

// A partReader cuts body into parts, in one buffer that grows only as far as they need.
type partReader struct {
	body   io.Reader
	size   int
	buffer []byte
	ended  bool
}

// next returns an empty part after the last. It does not use io.ReadFull, whose
// error for a short last part is also that of a truncated request.
func (r *partReader) next() ([]byte, error) {
	filled := 0
	for !r.ended && filled < r.size {
		if filled == len(r.buffer) {
			grown := make([]byte, min(max(8*filled, firstBufferSize), r.size))
			copy(grown, r.buffer)
			r.buffer = grown
		}
		n, err := r.body.Read(r.buffer[filled:])
		filled += n
		r.ended = err == io.EOF // only a bare EOF is the end
		if err != nil && !r.ended {
			return nil, err
		}
	}
	return r.buffer[:filled], nil
}
