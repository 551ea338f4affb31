package s3

import (
	"context"
	"iter"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"
	"go.uber.org/zap"

	"github.com/zero/zero/filestore/internal/driver"
	"github.com/zero/zero/internal/delay"
)

const (
	startRetryInterval = 250 * time.Millisecond
	listPageSize       = 1000
	maxKeyBytes        = 1024
)

type bucket struct {
	name         string
	partSize     int
	timeout      time.Duration
	startTimeout time.Duration
	logger       *zap.Logger
	transport    *http.Transport
	client       *minio.Core

	unaborted    chan upload // failed uploads whose abort failed too
	stopAborting func()
}

func (b *bucket) Start(ctx context.Context) error {
	if err := b.waitUntilUp(ctx); err != nil {
		b.transport.CloseIdleConnections()
		return err
	}
	background, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() { b.keepAborting(background); close(stopped) }()
	b.stopAborting = func() { cancel(); <-stopped }
	return nil
}

func (b *bucket) waitUntilUp(ctx context.Context) error {
	for deadline := time.Now().Add(b.startTimeout); ; {
		err := b.CheckHealth(ctx)
		if !driver.IsUnavailable(err) || time.Now().After(deadline) {
			return err
		}
		if err := delay.Sleep(ctx, startRetryInterval); err != nil {
			return err
		}
	}
}

func (b *bucket) Stop(ctx context.Context) error {
	b.stopAborting()
	b.retryAborts(ctx)
	if left := len(b.unaborted); left > 0 {
		b.logger.Warn("failed multipart uploads remain in the bucket", zap.Int("uploads", left))
	}
	b.transport.CloseIdleConnections()
	return nil
}

// CheckHealth lists an unused prefix, since the answer to a HEAD would not say what is wrong.
func (b *bucket) CheckHealth(ctx context.Context) error {
	_, err := b.hasFilesUnder(ctx, ".zero-health")
	return err
}

func (b *bucket) hasFilesUnder(ctx context.Context, dir string) (bool, error) {
	if len(dir) == maxKeyBytes { // the prefix would be too long to send
		return false, nil
	}
	for info, err := range b.list(ctx, dir+"/", "", 2) {
		if err != nil || info.Name != dir+"/" { // consoles make such an object to show an empty directory
			return err == nil, err
		}
	}
	return false, ctx.Err()
}

func (b *bucket) List(ctx context.Context, prefix, after string) iter.Seq2[driver.Info, error] {
	return b.list(ctx, prefix, after, listPageSize)
}

func (b *bucket) list(ctx context.Context, prefix, after string, pageSize int) iter.Seq2[driver.Info, error] {
	return func(yield func(driver.Info, error) bool) {
		options := minio.ListObjectsOptions{Prefix: prefix, StartAfter: after, MaxKeys: pageSize, Recursive: true, FetchOwner: new(false)}
		for object := range b.client.ListObjectsIter(ctx, b.name, options) {
			if !yield(infoOf(object), translate(ctx, object.Err)) || object.Err != nil {
				return
			}
		}
	}
}

func infoOf(object minio.ObjectInfo) driver.Info {
	return driver.Info{Name: object.Key, Size: object.Size, ModTime: object.LastModified, ETag: object.ETag}
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	return translate(ctx, b.client.RemoveObject(ctx, b.name, name, minio.RemoveObjectOptions{}))
}
