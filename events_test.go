package zero_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	stock "github.com/go-chi/chi/v5/middleware"

	"github.com/zero/zero"
	"github.com/zero/zero/zerotest"
)

func wantNext(t *testing.T, stream *http.Response, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(stream.Body, got); err != nil || string(got) != want {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func TestEachEventIsFlushedAndItsLineBreaksStayData(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve serveFunc) {
		events, results := make(chan zero.Event), make(chan error)
		app := serve(nil, func(app *zero.App) {
			app.Use(stock.Compress(5, "text/*"))
			app.Events("/", func(_ *zero.Context, stream *zero.EventStream) error {
				for event := range events {
					results <- stream.Send(event)
				}
				return errors.New("the source failed")
			})
		})
		app.ask("HEAD /").is(200, "").with("Content-Type", "text/event-stream").with("Cache-Control", "no-cache")
		stream := app.open("GET /")
		for _, forged := range []zero.Event{{Name: "a\ndata: forged"}, {ID: "a\r"}, {Data: func() {}}} {
			events <- forged
			wantError(t, <-results, "event")
		}
		for want, event := range map[string]zero.Event{
			"event: tick\nid: 7\ndata: {\"n\":1}\n\n":               {Name: "tick", ID: "7", Data: map[string]int{"n": 1}},
			"data: a\ndata: \ndata: event: b\ndata: c\ndata: d\n\n": {Data: "a\n\nevent: b\r\nc\rd"},
		} {
			events <- event
			must(t, <-results)
			wantNext(t, stream, want)
		}
		close(events)
		if _, err := io.ReadAll(stream.Body); err == nil {
			t.Error("a stream that failed ended cleanly")
		}
		app.logged(" 500 ", "the source failed")
	})
}

func TestAQuietStreamGetsKeepAlivesAndNoTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app := zerotest.NewApp(t, nil)
		app.Events("/", func(_ *zero.Context, stream *zero.EventStream) error {
			time.Sleep(50 * time.Second)
			return stream.Send(zero.Event{Data: "late"})
		})
		if got := app.Call("GET", "/", nil); got.Aborted || got.Body != ":\n\n:\n\n:\n\ndata: late\n\n" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAStreamEndsWhenItsClientLeavesOrTheDrainBegins(t *testing.T) {
	overBothProtocolsInFakeTime(t, func(t *testing.T, serve serveFunc) {
		app := serve(nil, func(app *zero.App) {
			app.Events("/quiet/{id}", func(ctx *zero.Context, _ *zero.EventStream) error { return waitsForItsContext(ctx) })
			app.Events("/flood", func(_ *zero.Context, stream *zero.EventStream) (err error) {
				for event := (zero.Event{Data: strings.Repeat("x", 16<<20)}); err == nil; {
					err = stream.Send(event)
				}
				return err
			})
		})
		app.open("GET /quiet/left").Body.Close()
		app.logged(" 200 ", "GET /quiet/left")

		quiet, flood := app.open("GET /quiet/stayed"), app.open("GET /flood")
		wantNext(t, flood, "data: x")
		defer wantWithin(t, time.Now(), time.Second)
		app.beginStop()
		if _, err := io.ReadAll(quiet.Body); err != nil {
			t.Errorf("the stream ended with %v", err)
		}
		_, _ = io.CopyN(io.Discard, flood.Body, 6<<20) // and then it stops reading, within one event
		must(t, app.stop())
	})
}
