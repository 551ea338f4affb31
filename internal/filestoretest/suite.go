// Package filestoretest is the contract that every backend of package filestore meets.
package filestoretest

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/zero/zero"
	"github.com/zero/zero/filestore"
	"github.com/zero/zero/zerotest"
)

// A Setup is an empty store.
type Setup struct {
	Backend  filestore.Backend
	Settings map[string]string
	// Leftovers counts its temporary files or unfinished uploads.
	Leftovers func() int
}

// Run tests a backend. Each test gets a Setup of its own.
func Run(t *testing.T, setUp func(*testing.T) Setup) {
	for name, test := range map[string]func(*Fixture){
		"RoundTrip": testRoundTrip, "Missing": testMissing, "Names": testNames, "InvalidNames": testInvalidNames,
		"Conflicts": testConflicts, "List": testList, "FailedPuts": testFailedPuts, "OneVersion": testOneVersion,
		"ConcurrentUse": testConcurrentUse, "Lifetime": testLifetime, "Telemetry": testTelemetry,
		"Ranges": testRanges, "Conditions": testConditions, "UntrustedContent": testUntrustedContent,
	} {
		t.Run(name, func(t *testing.T) {
			f := New(t, setUp(t))
			f.App.Start()
			test(f)
		})
	}
}

// A Fixture is an app that puts, gets and deletes at /files/*.
type Fixture struct {
	*testing.T
	Setup
	App   *zerotest.App
	Store *filestore.Store
}

// New returns a Fixture whose app has not started.
func New(t *testing.T, setup Setup) *Fixture {
	t.Helper()
	app := zerotest.NewApp(t, setup.Settings)
	store, err := filestore.Open(app.App, setup.Backend)
	if err != nil {
		t.Fatal(err)
	}
	const pattern = "/files/*"
	app.Get(pattern, func(ctx *zero.Context) error { return ctx.File(store.FS(ctx), ctx.Param("*")) })
	app.Delete(pattern, func(ctx *zero.Context) error { return store.Delete(ctx, ctx.Param("*")) })
	app.Put(pattern, func(ctx *zero.Context) error {
		_, err := store.Put(ctx, ctx.Param("*"), ctx.Request().Body)
		return err
	}, zero.Timeout(0), zero.MaxBodySize(0))
	return &Fixture{t, setup, app, store}
}

// Must ends the test if err is not nil.
func (f *Fixture) Must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// Put stores a file, or ends the test.
func (f *Fixture) Put(name, content string) {
	f.Helper()
	if size, err := f.Store.Put(f.Context(), name, strings.NewReader(content)); err != nil || size != int64(len(content)) {
		f.Fatalf("Put(%q) = %d, %v", name, size, err)
	}
}

// Names lists the store, or ends the test.
func (f *Fixture) Names(prefix, after string) (names []string) {
	f.Helper()
	for info, err := range f.Store.ListAfter(f.Context(), prefix, after) {
		f.Must(err)
		names = append(names, info.Name)
	}
	return names
}

// WantContent checks what a file holds.
func (f *Fixture) WantContent(name, want string) {
	f.Helper()
	if got, err := f.read(name); err != nil || got != want {
		f.Errorf("%q holds %d bytes, %.20q, with error %v; want %d, %.20q", name, len(got), got, err, len(want), want)
	}
}

// WantStatus makes a request for a file. A PUT sends a short body.
func (f *Fixture) WantStatus(status int, method, name string, opts ...zerotest.CallOption) *zerotest.Result {
	f.Helper()
	var body any
	if method == http.MethodPut {
		body = "content"
	}
	result := f.App.Call(method, "/files/"+name, body, opts...)
	if result.Status != status || result.Aborted {
		f.Errorf("%s %s: status %d, aborted %t, body %.80q; want %d", method, name, result.Status, result.Aborted, result.Body, status)
	}
	return result
}

func (f *Fixture) wantError(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Errorf("got the error %v, want %v", err, want)
	}
}

func (f *Fixture) read(name string) (string, error) {
	file, err := f.Store.Open(f.Context(), name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return string(content), err
}
