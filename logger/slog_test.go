package logger_test

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/url"
	"testing"
	"testing/slogtest"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/correlation"
)

func TestSlogKeepsTheHandlerContract(t *testing.T) {
	var out *writes
	slogtest.Run(t, func(t *testing.T) slog.Handler {
		log, written := newLogger(t, map[string]string{"LOG_FORMAT": "json"})
		out = written
		return log.Slog().Handler()
	}, func(t *testing.T) (fields map[string]any) {
		if err := json.Unmarshal([]byte(out.String()), &fields); err != nil {
			t.Fatal(err)
		}
		fields[slog.MessageKey] = fields["message"]
		return fields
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
