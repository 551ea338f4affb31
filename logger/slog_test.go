package logger_test

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"testing"
	"testing/slogtest"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/correlation"
)

func TestSlogKeepsTheHandlerContract(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, out := newLogger(t, map[string]string{"LOG_FORMAT": "json"})
		err := slogtest.TestHandler(log.Slog().Handler(), func() (records []map[string]any) {
			for line := range strings.Lines(out.String()) {
				var fields map[string]any
				if err := json.Unmarshal([]byte(line), &fields); err != nil {
					t.Fatal(err)
				}
				fields[slog.MessageKey] = fields["message"]
				records = append(records, fields)
			}
			return records
		})
		if err != nil {
			t.Error(err)
		}
	})
}

func TestSlogWritesTheLinesThatZapDoes(t *testing.T) {
	err := &url.Error{Op: "Custom", URL: "http://b/?hush", Err: errors.New("refused")}
	for _, format := range []string{"text", "json"} {
		synctest.Test(t, func(t *testing.T) {
			log, got := newLogger(t, map[string]string{"LOG_FORMAT": format})
			ctx := correlation.With(t.Context(), "id")
			log.Slog().DebugContext(ctx, "hidden")
			log.Slog().Info("a\nb", "took", time.Second)
			log.Slog().WithGroup("g").With("n", 1).WarnContext(ctx, "failed", "error", err)
			log.Slog().Log(ctx, slog.LevelError+8, "not fatal")

			log, want := newLogger(t, map[string]string{"LOG_FORMAT": format})
			log.Info("a\nb", zap.Duration("took", time.Second))
			log.For("id").Warn("failed", zap.Dict("g", zap.Int("n", 1), zap.String("error", `Custom "http://b": refused`)))
			log.For("id").Error("not fatal")
			if got.String() != want.String() {
				t.Errorf("got:\n%swant:\n%s", got, want)
			}
		})
	}
}
