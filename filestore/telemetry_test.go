package filestore

import (
	"fmt"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/zero/zero/zerotest"
)

func TestSpansShowOnlyTheResult(t *testing.T) {
	app := zerotest.NewApp(t, map[string]string{"FILE_STORE_ROOT": t.TempDir()})
	store, err := Open(app.App, Local())
	if err != nil {
		t.Fatal(err)
	}
	recorder := tracetest.NewSpanRecorder()
	store.telemetry.tracer = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer("")
	app.Start()
	_, _ = store.Stat(t.Context(), "private-name")
	_, _ = store.Put(t.Context(), "private-name", iotest.ErrReader(io.ErrClosedPipe))

	var got []string
	for _, span := range recorder.Ended() {
		text := fmt.Sprint(span.Name(), " ", span.Status())
		for _, attribute := range span.Attributes() {
			text += " " + attribute.Value.AsString()
		}
		got = append(got, text)
	}
	if want := []string{"filestore stat {Unset } local not_found", "filestore put {Error error} local error"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
