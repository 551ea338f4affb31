package server_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero/internal/server"
)

// FuzzFastPathMatchesNetHTTP sends the same bytes to the fast path and to a bare
// http.Server. Each byte of splits is the size of a piece to send, and an odd
// one pauses after it. Each byte of script is a step for the handler.
func FuzzFastPathMatchesNetHTTP(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	randomBytes := func(most int) (b []byte) {
		for range random.IntN(most) {
			b = append(b, byte(random.Uint32()))
		}
		return b
	}
	for range 500 {
		var input []byte
		for range 1 + random.IntN(4) { // half are plain, so that many get far
			input = append(input, seedRequests[random.IntN([]int{plainSeeds, len(seedRequests)}[random.IntN(2)])]...)
		}
		if random.IntN(4) == 0 {
			input[random.IntN(len(input))] = "\r\n :\x00x"[random.IntN(6)]
		}
		f.Add(input, randomBytes(5), randomBytes(12))
	}
	f.Fuzz(func(t *testing.T, input, splits, script []byte) {
		// Asking a client to reconnect after many requests is a known difference.
		if bytes.Count(input, []byte("HTTP/1.")) > 60 || len(script) > 32 || len(splits) > 64 {
			t.Skip()
		}
		synctest.Test(t, func(t *testing.T) {
			got, want := converse(true, input, splits, script), converse(false, input, splits, script)
			if got != want {
				t.Errorf("input %q, splits %d, script %d\nfast path:\n%s\nnet/http:\n%s", input, splits, script, got, want)
			}
		})
	})
}

const plainSeeds = 7

var seedRequests = []string{
	get,
	"HEAD /a%2Fb?c=d;e HTTP/1.1\r\nHost: a:80\r\nPragma: no-cache\r\n\r\n",
	"GET //a HTTP/1.1\nhost: a\nA: b\n c\nA:\n\n",
	post("body"),
	post("body") + "\r\n",
	post(strings.Repeat(get, 200)[:30]),
	getWith("Connection: keep-alive\r\nCookie: " + strings.Repeat("c", 4100)),

	upload,
	post(strings.Repeat("b", 5000)),
	getWith("Connection: close"),
	getWith("Connection: a close"),
	getWith("Connection: Upgrade\r\nUpgrade: websocket"),
	getWith("Expect: 100-continue\r\nContent-Length: 1") + "x",
	getWith("Content-Length: 1\r\nContent-Length: 1") + "x",
	getWith("Content-Length: 4\r\nTransfer-Encoding: chunked") + "0\r\n\r\n",
	getWith("Content-Length: +1"),
	getWith("Content-Length: 300000"),
	getWith("Transfer-Encoding : chunked"),
	getWith("Transfer-Encoding: identity"),
	getWith("Trailer: A"),
	getWith("Host: b"),
	getWith(strings.Repeat("A:\r\n", 500) + "A:"),
	"GET / HTTP/1.1\r\nHost:\r\n\r\n",
	"GET http://b/ HTTP/1.1\r\n\r\n",
	"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
	"GET / HTTP/1.2\r\nHost: a\r\n\r\n",
	"OPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n",
	"CONNECT a:1 HTTP/1.1\r\n\r\n",
	"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
	"\r\n",
	"GET / HT",
}

// converse returns what the handler saw and what the client got.
func converse(fast bool, input, splits, script []byte) string {
	var seen strings.Builder
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(&seen, "%q %q %q %q %q %q %d %q %t %t\n", r.Method, r.RequestURI, r.URL, r.Proto, r.Host, r.Header,
			r.ContentLength, r.TransferEncoding, r.Close, r.Body == http.NoBody)
		w.Header().Set("Method", r.Method)
		for _, step := range script {
			if !runStep(w, r, int(step), &seen) {
				return
			}
		}
	})
	listener, quiet := newPipeListener(), log.New(io.Discard, "", 0)
	if fast {
		s := server.New(listener, server.Config{
			Handler: handler, BaseContext: context.Background(), ErrorLog: quiet, FastPath: true, IdleTimeout: idleTimeout, WriteTimeout: writeTimeout,
		})
		go s.Serve() //nolint:errcheck // it ends with Close
		defer s.Close()
	} else {
		s := &http.Server{Handler: handler, ErrorLog: quiet, MaxHeaderBytes: 64 << 10}
		go s.Serve(listener) //nolint:errcheck // it ends with Close
		defer s.Close()
	}

	conn := listener.dial()
	defer conn.Close()
	go func() {
		defer conn.CloseWrite() //nolint:errcheck // a pipe's cannot fail
		for _, size := range splits {
			n := min(int(size)+1, len(input))
			if n > 0 {
				_, _ = conn.Write(input[:n])
			}
			input = input[n:]
			time.Sleep(time.Duration(size%2) * 15 * time.Millisecond)
		}
		if len(input) > 0 {
			_, _ = conn.Write(input)
		}
	}()
	output := must(io.ReadAll(conn))
	time.Sleep(time.Minute)
	synctest.Wait()
	return seen.String() + normalize(output)
}

var (
	stepStatuses = []int{200, 201, 204, 304, 404, 101, 103, 100, 799}
	stepSizes    = []int{0, 1, 5, 600, 2043, 2048, 2049, 5000, 20_000}
	stepHeaders  = [][2]string{
		{"Content-Length", "5"}, {"Content-Length", "0"}, {"Content-Length", "5000"}, {"Content-Length", ""},
		{"Content-Type", "a/b"}, {"Content-Type", ""}, {"Content-Encoding", "gzip"}, {"Date", "today"},
		{"Transfer-Encoding", "chunked"}, {"Transfer-Encoding", "identity"}, {"Transfer-Encoding", "gzip"},
		{"Connection", "close"}, {"Connection", "keep-alive"}, {"Connection", "Upgrade"}, {"Upgrade", "a"},
		{"Trailer", "sum, Host"}, {"Sum", "1"}, {"Trailer:Late", "2\n3"}, {"A", " b\r\nC: d "}, {"Bad name", "a"},
	}
)

// runStep reports whether the handler goes on.
func runStep(w http.ResponseWriter, r *http.Request, step int, seen io.Writer) bool {
	control, choice := http.NewResponseController(w), step/10
	switch step % 10 {
	case 0, 1, 2:
		field := stepHeaders[choice%len(stepHeaders)]
		w.Header()[field[0]] = []string{field[1]}
	case 3:
		w.WriteHeader(stepStatuses[choice%len(stepStatuses)])
	case 4, 5:
		size := stepSizes[choice%len(stepSizes)]
		n, err := w.Write(bytes.Repeat([]byte("<p>ab"), size/5+1)[:size])
		fmt.Fprintln(seen, "wrote", n, err)
	case 6:
		fmt.Fprintln(seen, "flushed", control.Flush())
	case 7, 8:
		body, err := io.ReadAll(io.LimitReader(r.Body, int64(stepSizes[choice%len(stepSizes)])))
		fmt.Fprintf(seen, "read %q %v\n", body, err)
	default:
		return runRareStep(w, r, choice, seen)
	}
	return true
}

func runRareStep(w http.ResponseWriter, r *http.Request, choice int, seen io.Writer) bool {
	control := http.NewResponseController(w)
	switch choice % 8 {
	case 0:
		_ = control.Flush()
		panic(http.ErrAbortHandler)
	case 1:
		_ = control.Flush()
		conn, buffered, err := control.Hijack()
		check(err)
		defer conn.Close()
		fmt.Fprintf(seen, "hijacked %q\n", must(io.ReadAll(buffered)))
		return false
	case 2:
		check(control.EnableFullDuplex())
		_ = control.Flush()
		body, err := io.ReadAll(r.Body) // net/http drops the connection if any is left
		fmt.Fprintf(seen, "read %q %v\n", body, err)
	case 3:
		w.Header()["Content-Type"], w.Header()["Date"] = nil, nil
	default:
		time.Sleep(60 * time.Millisecond) // long enough to be watched
	}
	return true
}

// normalize removes what may differ: the order of fields, the time, and the sizes of chunks.
func normalize(output []byte) string {
	var out strings.Builder
	in := bufio.NewReader(bytes.NewReader(output))
	for {
		status, err := in.ReadString('\n')
		out.WriteString(status)
		if err != nil {
			return out.String()
		}
		fields := copyFields(&out, in)
		code := status[min(len(status), len("HTTP/1.1 ")):]
		if fields["Method"] == http.MethodHead || strings.HasPrefix(code, "1") || strings.HasPrefix(code, "204") || strings.HasPrefix(code, "304") {
			continue
		}
		body, chunked := io.Reader(in), fields["Transfer-Encoding"] == "chunked"
		if length, err := strconv.ParseInt(fields["Content-Length"], 10, 64); chunked {
			body = httputil.NewChunkedReader(in)
		} else if err == nil {
			body = io.LimitReader(in, length)
		}
		content, err := io.ReadAll(body)
		fmt.Fprintf(&out, "%d bytes %.20q %.8x %v\n", len(content), content, sha256.Sum256(content), err)
		if chunked {
			copyFields(&out, in)
		}
	}
}

// copyFields writes the fields up to an empty line, sorted, and returns the last value of each.
func copyFields(out io.Writer, in *bufio.Reader) map[string]string {
	var lines []string
	fields := map[string]string{}
	for {
		line, err := in.ReadString('\n')
		if err != nil || line == "\r\n" {
			slices.Sort(lines)
			fmt.Fprintf(out, "%q %q\n", lines, line)
			return fields
		}
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\r\n"), ": ")
		if _, err := http.ParseTime(value); err == nil {
			line = name
		}
		if name != "Content-Length" || value != "" { // net/http can send one that is no number
			fields[name], lines = value, append(lines, line)
		}
	}
}
