package logger_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/zero/zero/logger"
)

// writes records each write apart.
type writes struct {
	mu  sync.Mutex
	all []string
	err error
}

func (w *writes) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.all = append(w.all, string(p))
	return len(p), w.err
}

func (w *writes) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.all, "")
}

// newLogger is for synctest's clock. On the real one, a stall can end a line's wait for its write.
func newLogger(t testing.TB, settings map[string]string) (*logger.Logger, *writes) {
	out := new(writes)
	log, err := logger.New(out, func(key string) string { return settings[key] })
	if err != nil {
		t.Fatal(err)
	}
	return log, out
}

func TestTheShapeOfEachLine(t *testing.T) {
	for format, want := range map[string]string{
		"": ` INFO [CLOCK] starting {"pid":7}
 INFO [CLOCK] id	 200 12ms GET /keys
 WARN [CLOCK]                                     	 --- 0ms PUT http://b/x endpoint=b:80 attempt=2 error="Get \"http://b/…\": \"cut\"\noff"
ERROR [CLOCK] id	 failed {"took":"1s","error":"Get \"http://b/…\": \"cut\"\noff"}
`,
		"Json": `{"level":"info","time":"TIME","message":"starting","pid":7}
{"level":"info","time":"TIME","message":"request","correlation_id":"id","method":"GET","path":"/keys","status":200,"duration_us":12500,"trace_id":"abc"}
{"level":"warn","time":"TIME","message":"call","method":"PUT","service":"b","url":"http://b/x","attempt":2,"status":0,"duration_us":0,"endpoint":"b:80","error":"Get \"http://b/…\": \"cut\"\noff"}
{"level":"error","time":"TIME","message":"failed","correlation_id":"id","took":"1s","error":"Get \"http://b/…\": \"cut\"\noff"}
`,
	} {
		synctest.Test(t, func(t *testing.T) {
			log, out := newLogger(t, map[string]string{"LOG_FORMAT": format})
			now, err := time.Now(), &url.Error{Op: "Get", URL: "http://user:secret@b/secret?secret", Err: errors.New("\"cut\"\noff")}
			log.Info("starting", zap.Int("pid", 7))
			log.Access(&logger.Access{End: now, Duration: 12500 * time.Microsecond, CorrelationID: "id", TraceID: "abc", Status: 200, Method: "GET", Path: "/keys"})
			log.Access(&logger.Access{Level: zapcore.WarnLevel, End: now, Method: "PUT", Service: "b", Origin: "http://b", Path: "/x", Endpoint: "b:80", Attempt: 2, Err: err})
			log.For("id").Error("failed", zap.Duration("took", time.Second), zap.Error(err))
			want = strings.NewReplacer("CLOCK", now.Format(time.TimeOnly), "TIME", now.Format("2006-01-02T15:04:05.000Z07:00")).Replace(want)
			if out.String() != want {
				t.Errorf("got:\n%swant:\n%s", out, want)
			}
		})
	}
}

func TestTheLevelHoldsForMessagesAndAccessLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for name, want := range map[string]int{"DEBUG": 8, "": 6, "info": 6, "Warn": 4, "error": 2, "fatal": 0, "none": 0} {
			log, out := newLogger(t, map[string]string{"LOG_LEVEL": name})
			for level := zapcore.DebugLevel; level <= zapcore.ErrorLevel; level++ {
				log.Log(level, "message")
				log.Access(&logger.Access{Level: level})
			}
			if err := log.Sync(); err != nil || strings.Count(out.String(), "\n") != want {
				t.Errorf("at %q, got (%v):\n%s", name, err, out)
			}
		}
	})
}

func TestOnlyAccessLinesWaitAndFor100msAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, out := newLogger(t, nil)
		for sent := range 100 {
			if got := strings.Count(out.String(), "\n"); got < sent-9 {
				t.Fatalf("after %d lines, one each 10 ms, %d are written", sent, got)
			}
			log.Access(&logger.Access{Path: "/earlier"})
			time.Sleep(10 * time.Millisecond)
			synctest.Wait()
		}
		log.Access(&logger.Access{Path: "/last"})
		log.Info("at once")
		if lines := strings.Split(out.String(), "\n"); len(lines) != 103 || !strings.HasSuffix(lines[100], "/last") || !strings.HasSuffix(lines[101], "at once") {
			t.Errorf("got:\n%s", out)
		}
		if len(out.all) > 50 {
			t.Errorf("the lines took %d writes", len(out.all))
		}
	})
}

func TestConcurrentLinesAreWholeAndNoneIsSampled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, out := newLogger(t, nil)
		var writers sync.WaitGroup
		for range 8 {
			writers.Go(func() {
				for range 1000 {
					log.Access(&logger.Access{Path: "/same"})
				}
				for range 200 {
					log.Info("/same")
				}
			})
		}
		writers.Wait()
		if text := out.String(); strings.Count(text, "/same\n") != 9600 || strings.Count(text, "\n INFO [") != 9599 {
			t.Errorf("got %d lines", strings.Count(text, "\n"))
		}
	})
}

func TestSyncReportsAFailedWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, out := newLogger(t, nil)
		out.err = os.ErrClosed
		log.Access(&logger.Access{})
		if err := log.Sync(); !errors.Is(err, os.ErrClosed) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAnErrorThatIsANilPointerDoesNotPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, out := newLogger(t, nil)
		log.Error("failed", zap.Error((*os.PathError)(nil)))
		if !strings.Contains(out.String(), "nil") {
			t.Errorf("got %s", out)
		}
	})
}

func FuzzEveryEntryIsOneHarmlessLine(f *testing.F) {
	for _, seed := range []string{"a\nINFO forged", "\r\x1b[2J\x7f", "\u0085\u009b\u2028\u202e", "\xff\xc2", `"\`, "é"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		synctest.Test(t, func(t *testing.T) {
			for _, format := range []string{"text", "json"} {
				log, out := newLogger(t, map[string]string{"LOG_FORMAT": format})
				err := fmt.Errorf("%s", text)
				log.Access(&logger.Access{CorrelationID: text, Method: text, Path: text, Service: text, Origin: text, Endpoint: text, Err: err})
				log.For(text).Named(text).With(zap.String(text, text)).Info(text, zap.Error(err), zap.ByteString("bytes", []byte(text)))
				lines := strings.Split(out.String(), "\n")
				if len(lines) != 3 || !utf8.ValidString(out.String()) {
					t.Fatalf("got %q", lines)
				}
				for _, line := range lines[:2] {
					unfit := strings.ContainsFunc(strings.Replace(line, "\t", "", 1), func(r rune) bool { return !unicode.IsPrint(r) })
					if format == "text" && unfit || format == "json" && !json.Valid([]byte(line)) {
						t.Errorf("got %q", line)
					}
				}
			}
		})
	})
}

func TestAURLErrorIsRedactedHoweverItIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := &url.Error{Op: "Post", URL: `https://user:hush@b/hush?q="hush"`, Err: errors.New("refused")}
		for _, format := range []string{"text", "json"} {
			log, out := newLogger(t, map[string]string{"LOG_FORMAT": format})
			log.Sugar().Errorf("failed: %v", err)
			log.Error("failed", zap.Errors("all", []error{err}))
			log.With(zap.String("error", err.Error())).Error("failed")
			log.Access(&logger.Access{Err: errors.New("wrapped without %w: " + err.Error())})
			if err := log.Sync(); err != nil || strings.Count(out.String(), "\n") != 4 {
				t.Errorf("got (%v):\n%s", err, out)
			}
			for line := range strings.Lines(out.String()) {
				if strings.Contains(line, "hush") || !strings.Contains(line, "https://b/…") || format == "json" && !json.Valid([]byte(line)) {
					t.Errorf("got %s", line)
				}
			}
		}
	})
}

func BenchmarkAccess(b *testing.B) {
	for _, format := range []string{"text", "json"} {
		b.Run(format, func(b *testing.B) {
			log, err := logger.New(io.Discard, func(key string) string { return map[string]string{"LOG_FORMAT": format}[key] })
			if err != nil {
				b.Fatal(err)
			}
			line := logger.Access{End: time.Now(), CorrelationID: "0b3f6c1e-52c4-4f0e-9a57-6f1d2f0c8a11", Status: 200, Method: "GET", Service: "keys", Origin: "http://keys", Path: "/keys/7", Attempt: 1}
			b.ReportAllocs()
			for b.Loop() {
				log.Access(&line)
			}
		})
	}
}

func TestEveryLinesTimeIsInTheNamedZone(t *testing.T) {
	for _, test := range []struct{ zone, format, want string }{
		{"Asia/Kolkata", "text", "[05:30:00]"}, {"Asia/Kolkata", "json", `"2000-01-01T05:30:00.012+05:30"`},
		{"utc", "json", `"2000-01-01T00:00:00.012Z"`},
	} {
		synctest.Test(t, func(t *testing.T) {
			log, out := newLogger(t, map[string]string{"ZERO_LOG_TIMEZONE": test.zone, "LOG_FORMAT": test.format})
			time.Sleep(12 * time.Millisecond)
			log.Access(&logger.Access{End: time.Now().In(time.FixedZone("other", 3600))})
			log.Info("zap")
			log.Slog().Info("slog")
			if strings.Count(out.String(), test.want) != 3 {
				t.Errorf("in %s, got:\n%s", test.zone, out)
			}
		})
	}
}
