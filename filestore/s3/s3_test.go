package s3_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/zero/zero"
	"github.com/zero/zero/filestore"
	"github.com/zero/zero/filestore/s3"
	"github.com/zero/zero/internal/filestoretest"
	"github.com/zero/zero/static"
	"github.com/zero/zero/zerotest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func settingsWith(changes map[string]string) map[string]string {
	settings := map[string]string{
		"FILE_STORE_BACKEND": "s3", "S3_ENDPOINT": "http://127.0.0.1:1", "S3_BUCKET": "files", "S3_ACCESS_KEY": "access", "S3_SECRET_KEY": "hunter2",
		"S3_TIMEOUT_MS": "60000",
	}
	maps.Copy(settings, changes)
	return settings
}

// mock returns an app on a server that has an empty listing, and leaves objects to handler.
func mock(t *testing.T, settings map[string]string, handler http.HandlerFunc) *filestoretest.Fixture {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("list-type") {
			fmt.Fprint(w, "<ListBucketResult/>")
			return
		}
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	settings = settingsWith(settings)
	settings["S3_ENDPOINT"] = server.URL
	return filestoretest.New(t, filestoretest.Setup{Backend: s3.Backend(), Settings: settings})
}

// serveObject uses the content as its ETag.
func serveObject(w http.ResponseWriter, r *http.Request, content string) {
	w.Header().Set("Etag", `"`+content+`"`)
	http.ServeContent(w, r, "", time.Now(), strings.NewReader(content))
}

func TestBadSettingsAreNamed(t *testing.T) {
	for _, c := range [][2]string{
		{"FILE_STORE_BACKEND", ""}, {"FILE_STORE_BACKEND", "gcs"}, {"S3_BUCKET", ""}, {"S3_ACCESS_KEY", ""}, {"S3_SECRET_KEY", ""},
		{"S3_ENDPOINT", "127.0.0.1:1"}, {"S3_ENDPOINT", "http://a:hunter2@127.0.0.1:1"}, {"S3_ENDPOINT", "http://127.0.0.1:1/path"},
		{"S3_CREDENTIALS", "aws"}, {"S3_PART_SIZE_MB", "4"}, {"S3_TLS_CA_FILE", "missing.pem"},
	} {
		app := zerotest.NewApp(t, settingsWith(map[string]string{c[0]: c[1]}))
		_, err := filestore.Open(app.App, filestore.Local(), s3.Backend())
		if err == nil || !strings.Contains(err.Error(), c[0]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s=%s: %v", c[0], c[1], err)
		}
	}
}

func TestServingRequestsOnlyWhatItSends(t *testing.T) {
	requests := make(chan string, 16)
	f := mock(t, nil, func(w http.ResponseWriter, r *http.Request) {
		requests <- r.Method + r.Header.Get("Range")
		serveObject(w, r, "0123456789")
	})
	f.App.Start()
	want := func(want ...string) {
		t.Helper()
		var got []string
		for range len(requests) {
			got = append(got, <-requests)
		}
		if !slices.Equal(got, want) {
			t.Errorf("S3 got %q, want %q", got, want)
		}
	}
	f.WantStatus(http.StatusOK, http.MethodGet, "a/b/c")
	want("GET")
	f.WantStatus(http.StatusOK, http.MethodHead, "a/b/c")
	want("HEAD")
	f.WantStatus(http.StatusNotModified, http.MethodGet, "a/b/c", zerotest.Header("If-None-Match", `"0123456789"`))
	want("HEAD")
	f.WantStatus(http.StatusPartialContent, http.MethodGet, "a/b/c", zerotest.Header("Range", "bytes=2-4"))
	want("HEAD", "GETbytes=2-4")
}

func TestAChangeBetweenHeadAndGet(t *testing.T) {
	var requests atomic.Int32
	f := mock(t, nil, func(w http.ResponseWriter, r *http.Request) {
		switch n := requests.Add(1); {
		case n == 1:
			serveObject(w, r, "old")
		case n > 4 && r.Method == http.MethodGet:
			panic(http.ErrAbortHandler)
		default:
			serveObject(w, r, "newer")
		}
	})
	f.App.Start()
	tail := zerotest.Header("Range", "bytes=1-")
	if got := f.WantStatus(http.StatusPartialContent, http.MethodGet, "a", tail); got.Body != "ewer" || got.Header.Get("Etag") != `"newer"` {
		t.Errorf("got %q with %v", got.Body, got.Header)
	}
	if got := f.WantStatus(http.StatusServiceUnavailable, http.MethodGet, "a", tail); got.Header["Content-Range"] != nil {
		t.Errorf("the error has the file's headers: %v", got.Header)
	}
	if _, err := f.Store.Open(t.Context(), "private-name"); err == nil || strings.Contains(err.Error(), "private-name") {
		t.Errorf("got %v", err)
	}
}

func TestASilentServer(t *testing.T) {
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	f := mock(t, map[string]string{"S3_TIMEOUT_MS": "200"}, silent)
	f.App.Start()
	f.WantStatus(http.StatusServiceUnavailable, http.MethodGet, "a")

	f = mock(t, nil, silent)
	f.App.Get("/deadline", func(ctx *zero.Context) error { return ctx.File(f.Store.FS(ctx), "a") }, zero.Timeout(20*time.Millisecond))
	f.App.Start()
	if got := f.App.Call(http.MethodGet, "/deadline", nil).Status; got != http.StatusGatewayTimeout {
		t.Errorf("past the request's deadline, got %d", got)
	}
}

func TestTheDeadlineDoesNotCutADownload(t *testing.T) {
	handlers := make(chan context.Context, 1)
	f := mock(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		w.Header().Set("Content-Length", "4")
		_ = http.NewResponseController(w).Flush()
		<-(<-handlers).Done()
		fmt.Fprint(w, "late")
	})
	f.App.Get("/slow", func(ctx *zero.Context) error {
		deadline, expire := context.WithCancel(ctx)
		defer expire()
		handlers <- deadline
		return static.ServeFile(onHeader{ctx.Response(), expire}, ctx.Request(), f.Store.FS(deadline), "a")
	})
	f.App.Start()
	if got := f.App.Call(http.MethodGet, "/slow", nil); got.Body != "late" {
		t.Errorf("got %d %q", got.Status, got.Body)
	}
}

type onHeader struct {
	http.ResponseWriter
	call func()
}

func (w onHeader) WriteHeader(status int) { w.call(); w.ResponseWriter.WriteHeader(status) }

func TestAnUploadCancelledAsItStartsIsAborted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var aborted atomic.Bool
	f := mock(t, map[string]string{"S3_PART_SIZE_MB": "5"}, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			aborted.Store(r.URL.Query().Get("uploadId") == "7")
			w.WriteHeader(http.StatusNoContent)
			return
		}
		cancel()
		fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>7</UploadId></InitiateMultipartUploadResult>")
	})
	f.App.Start()
	if _, err := f.Store.Put(ctx, "a", filestoretest.Random(6<<20)); err == nil || !aborted.Load() {
		t.Errorf("got %v; aborted: %t", err, aborted.Load())
	}
}

func TestAContainersRole(t *testing.T) {
	roles := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"AccessKeyId":"role-key","SecretAccessKey":"s","Token":"role-token","Expiration":"2999-01-01T00:00:00Z"}`)
	}))
	defer roles.Close()
	// With these empty and the full URI set, the chain can reach only the mock.
	for _, key := range []string{
		"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
		"AWS_CONTAINER_AUTHORIZATION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
	} {
		t.Setenv(key, "")
	}
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", roles.URL)
	f := mock(t, map[string]string{"S3_CREDENTIALS": "aws", "S3_ACCESS_KEY": "", "S3_SECRET_KEY": ""}, func(w http.ResponseWriter, r *http.Request) {
		serveObject(w, r, fmt.Sprint(strings.Contains(r.Header.Get("Authorization"), "=role-key/"), "-", r.Header.Get("X-Amz-Security-Token")))
	})
	f.App.Start()
	f.WantContent("a", "true-role-token")
}
