package filestoretest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing/iotest"
	"time"

	"github.com/zero/zero/filestore"
	"github.com/zero/zero/internal/panics"
)

// partSize is the default of S3_PART_SIZE_MB.
const partSize = 8 << 20

// Random returns the same size bytes each time, with no known length.
func Random(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func randomText(size int64) string {
	content := make([]byte, size)
	_, _ = io.ReadFull(Random(size), content) // it cannot fail
	return string(content)
}

// OnRead is an empty reader that calls itself, for use in an [io.MultiReader].
type OnRead func()

func (call OnRead) Read([]byte) (int, error) { call(); return 0, io.EOF }

func testRoundTrip(f *Fixture) {
	longest := randomText(partSize + 1)
	for _, size := range []int{0, 1, 16 << 10, partSize, partSize + 1, 300} {
		f.Put("file", longest[:size])
		f.WantContent("file", longest[:size])
		if info, err := f.Store.Stat(f.Context(), "file"); err != nil || info.Size != int64(size) || info.ETag == "" || info.ModTime.IsZero() {
			f.Errorf("Stat = %+v, %v; want size %d", info, err, size)
		}
	}
	file, err := f.Store.Open(f.Context(), "file")
	f.Must(err)
	f.Must(iotest.TestReader(file, []byte(longest[:300])))
	f.Must(file.Close())
	_, err = file.Read(make([]byte, 1))
	f.wantError(err, fs.ErrClosed)
}

func testFailedPuts(f *Fixture) {
	f.Put("old", "kept")
	for name, size := range map[string]int64{"old": partSize + 10, "new/dir/file": 10} {
		_, err := f.Store.Put(f.Context(), name, io.MultiReader(Random(size), iotest.ErrReader(io.ErrUnexpectedEOF)))
		f.wantError(err, io.ErrUnexpectedEOF)

		ctx, cancel := context.WithCancel(f.Context())
		_, err = f.Store.Put(ctx, name, io.MultiReader(Random(size), OnRead(cancel)))
		f.wantError(err, context.Canceled)

		if panics.Catch(func() error {
			_, _ = f.Store.Put(f.Context(), name, io.MultiReader(Random(size), OnRead(func() { panic("reader") })))
			return nil
		}) == nil {
			f.Error("the reader's panic was lost")
		}
	}
	f.WantContent("old", "kept")
	if names, left := f.Names("", ""), f.Leftovers(); len(names) != 1 || left != 0 {
		f.Errorf("the store has %q and %d leftovers", names, left)
	}
}

func testOneVersion(f *Fixture) {
	f.Put("file", "aaaaaaaa")
	file, err := f.Store.Open(f.Context(), "file")
	f.Must(err)
	defer file.Close()
	_, err = f.Store.Put(f.Context(), "file", io.MultiReader(Random(partSize+1), OnRead(func() {
		f.WantContent("file", "aaaaaaaa")
		if names, left := f.Names("", ""), f.Leftovers(); len(names) != 1 || left != 1 {
			f.Errorf("during a put, the store has %q and %d puts in progress", names, left)
		}
	})))
	f.Must(err)
	_, err = file.Seek(4, io.SeekStart)
	f.Must(err)
	if rest, err := io.ReadAll(file); string(rest) != "aaaa" && (len(rest) > 0 || !errors.Is(err, filestore.ErrChanged)) {
		f.Errorf("after a replacement, read %.20q, %v", rest, err)
	}
}

func testConcurrentUse(f *Fixture) {
	const size = 64 << 10
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			own := fmt.Sprint("dir/sub/", worker) // its directories come and go
			for range 8 {
				_, sharedErr := f.Store.Put(f.Context(), "shared", strings.NewReader(strings.Repeat(fmt.Sprint(worker), size)))
				_, ownErr := f.Store.Put(f.Context(), own, strings.NewReader("x"))
				got, readErr := f.read("shared")
				if err := errors.Join(sharedErr, ownErr, readErr, f.Store.Delete(f.Context(), own), lastListError(f.Context(), f.Store, "")); err != nil {
					f.Error(err)
				} else if got == "" || strings.Count(got, got[:1]) != size {
					f.Error("read a mix of versions")
				}
			}
		})
	}
	group.Wait()
}

func testLifetime(f *Fixture) {
	f.Put("file", "x")
	ctx, cancel := context.WithCancel(f.Context())
	file, err := f.Store.Open(ctx, "file")
	cancel()
	f.Must(err)
	_, err = io.ReadAll(file)
	f.wantError(err, context.Canceled)
	f.Must(file.Close())

	f.Must(f.App.Close(f.Context()))
	for _, store := range []*filestore.Store{f.Store, New(f.T, f.Setup).Store} {
		_, err := store.Stat(f.Context(), "file")
		var down interface{ Unavailable() bool }
		if !errors.As(err, &down) || !down.Unavailable() || !strings.Contains(err.Error(), "not started") {
			f.Errorf("outside the app's lifetime: %v", err)
		}
	}
}

func testTelemetry(f *Fixture) {
	f.Put("private-name", "12345")
	_, missing := f.Store.Open(f.Context(), "private-name/2")
	_, conflict := f.Store.Put(f.Context(), "private-name/2", strings.NewReader(""))
	metrics := f.App.Call(http.MethodGet, "/metrics", nil).Body
	for _, want := range []string{`operation="put",result="ok"} 1`, `operation="put",result="refused"} 1`, `operation="open",result="not_found"} 1`, "app_filestore_written_bytes_total"} {
		if !strings.Contains(metrics, want) {
			f.Errorf("the metrics lack %s", want)
		}
	}
	if strings.Contains(fmt.Sprint(metrics, missing, conflict, f.App.Logs()), "private-name") {
		f.Error("a name was shown")
	}
	// On a busy machine a check can miss its 800 ms, and that result is cached.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		health := f.App.Call(http.MethodGet, "/.well-known/health", nil).Body
		if strings.Contains(health, `"filestore":"UP"`) {
			return
		}
		if time.Now().After(deadline) {
			f.Fatalf("health is %s", health)
		}
	}
}
