// Package filestore keeps users' files in a local directory or, with package s3,
// in a bucket. Both take the same names and give the same errors.
//
//	files, err := filestore.Open(app, filestore.Local(), s3.Backend())
//
//	size, err := files.Put(ctx, "avatars/7.png", ctx.Request().Body)
//	return ctx.File(files.FS(ctx), "avatars/7.png")
package filestore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/filestore/internal/driver"
	"github.com/zero/zero/internal/backend"
)

// A Backend is a place for files: [Local], or that of package s3.
type Backend driver.Backend

// A Store holds files by name. It works while its App runs, and is safe for
// concurrent use.
type Store struct {
	runState
	telemetry *telemetry
}

// Info describes one version of a file.
type Info struct {
	Name    string
	Size    int64
	ModTime time.Time // in UTC, to the second
	ETag    string    // opaque, without quotes; it changes when the content does
}

func infoOf(info driver.Info) Info {
	info.ModTime = info.ModTime.UTC().Truncate(time.Second) // as in S3's headers
	return Info(info)
}

// Open adds a Store to app, on the backend that FILE_STORE_BACKEND names, or else
// the first. It checks the settings; the App connects when it starts.
func Open(app *zero.App, backends ...Backend) (*Store, error) {
	s, err := open(app, backends)
	if err != nil {
		return nil, fmt.Errorf("filestore: %w", err)
	}
	return s, nil
}

func open(app *zero.App, backends []Backend) (*Store, error) {
	var choices []backend.Choice
	for _, b := range backends {
		choice := driver.Backend(b).Choice()
		if choice.Names == nil {
			return nil, errors.New("a Backend is empty")
		}
		choices = append(choices, choice)
	}
	picked, err := backend.Pick(app.Config, "FILE_STORE_BACKEND", choices)
	if err != nil {
		return nil, err
	}
	s := &Store{telemetry: newTelemetry(app, choices[picked].Names[0])}
	if s.driver, err = driver.Backend(backends[picked]).Open(app); err != nil {
		return nil, err
	}
	if err := app.AddComponent("filestore", component{&s.runState}); err != nil {
		return nil, err
	}
	app.MapError(mapError)
	return s, s.telemetry.register(app.Metrics)
}

// Put stores all of body under name, in place of any file of that name, and returns
// its size. Readers see the old file or the new one, never a part. Once Put
// returns nil, the file survives a crash.
func (s *Store) Put(ctx context.Context, name string, body io.Reader) (size int64, err error) {
	source := &source{body: body}
	err = s.do(ctx, "put", checkName(name), func(ctx context.Context) error {
		source.ctx = ctx
		err := s.driver.Put(ctx, name, source)
		if source.err != nil {
			return source.err
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	s.telemetry.written.Add(float64(source.size))
	return source.size, nil
}

// A source is the body of a put. It keeps its own error, which is no fault of the store's.
type source struct {
	ctx  context.Context
	body io.Reader
	size int64
	err  error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.body.Read(p)
	s.size += int64(n)
	if s.ctx.Err() != nil && (err == nil || err == io.EOF) { //nolint:errorlint // only a bare EOF is the end
		err = s.ctx.Err()
	}
	if err != nil && err != io.EOF { //nolint:errorlint // as above
		s.err = fmt.Errorf("reading the content: %w", err)
		return n, s.err
	}
	return n, err
}

// Open returns the file for reading, for as long as ctx lasts. The caller closes it.
func (s *Store) Open(ctx context.Context, name string) (*File, error) {
	return s.open(ctx, name, true)
}

func (s *Store) open(ctx context.Context, name string, readAll bool) (*File, error) {
	var file *File
	err := s.do(ctx, "open", checkName(name), func(ctx context.Context) error {
		body, info, err := s.driver.Open(ctx, name, readAll)
		file = &File{ctx: ctx, body: body, info: infoOf(info)}
		return err
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Stat describes the file without reading it.
func (s *Store) Stat(ctx context.Context, name string) (info Info, err error) {
	err = s.do(ctx, "stat", checkName(name), func(ctx context.Context) (err error) {
		info, err = s.stat(ctx, name)
		return err
	})
	return info, err
}

func (s *Store) stat(ctx context.Context, name string) (Info, error) {
	body, info, err := s.driver.Open(ctx, name, false)
	if err != nil {
		return Info{}, err
	}
	return infoOf(info), body.Close()
}

// Delete removes the file. If there is none, the error matches [io/fs.ErrNotExist].
func (s *Store) Delete(ctx context.Context, name string) error {
	return s.do(ctx, "delete", checkName(name), func(ctx context.Context) error {
		if _, err := s.stat(ctx, name); err != nil { // S3's own delete does not tell
			return err
		}
		return s.driver.Delete(ctx, name)
	})
}

// List yields the files whose names start with prefix, at any depth, in byte order.
// The prefix is plain text: "a" matches "ab" and "a/b". An error is the last item.
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return s.ListAfter(ctx, prefix, "")
}

// ListAfter continues a [Store.List] behind the name after, which need not exist.
func (s *Store) ListAfter(ctx context.Context, prefix, after string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		nameErr := checkPrefix(prefix)
		if nameErr == nil && after != "" {
			nameErr = checkName(after)
		}
		err := s.do(ctx, "list", nameErr, func(ctx context.Context) error {
			after := after
			if !strings.HasPrefix(after, prefix) { // which MinIO would refuse
				if after > prefix {
					return nil
				}
				after = ""
			}
			for info, err := range s.driver.List(ctx, prefix, after) {
				if err != nil {
					return err
				}
				if ctx.Err() != nil {
					break
				}
				if checkName(info.Name) == nil && !yield(infoOf(info), nil) {
					return nil
				}
			}
			return ctx.Err()
		})
		if err != nil {
			yield(Info{}, err)
		}
	}
}

// do runs one operation, unless nameErr refuses it.
func (s *Store) do(ctx context.Context, operation string, nameErr error, run func(context.Context) error) error {
	err := s.telemetry.observe(ctx, operation, func(ctx context.Context) error {
		if nameErr != nil {
			return nameErr
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return s.whileRunning(func() error { return run(ctx) })
	})
	return wrap(operation, err)
}
