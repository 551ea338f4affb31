package wire

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
)

// describe gives all that a caller and the pool can see of a response.
func describe(response *http.Response, source io.Reader, bodyOnly bool) string {
	body, err := io.ReadAll(response.Body)
	rest, _ := io.ReadAll(source)
	if !bodyOnly {
		head := *response
		head.Body = nil
		return fmt.Sprintf("%#v %q %v %q", head, body, err, rest)
	}
	return fmt.Sprintf("%d %d %t %q %q %q %q %v %q", response.StatusCode, response.ContentLength, response.Close,
		response.Header["Content-Type"], response.Header["Keep-Alive"], response.Header["Content-Encoding"], body, err, rest)
}

// comparePlain reports whether text was read as a plain response.
func comparePlain(t *testing.T, text string, headers *plainHeaders, bodyOnly bool) bool {
	source := bufio.NewReader(strings.NewReader(text))
	_, _ = source.Peek(1)
	plain := readPlainResponse(source, headers, bodyOnly)
	if plain == nil {
		if rest, _ := io.ReadAll(source); string(rest) != text {
			t.Fatalf("%q was left to net/http as %q", text, rest)
		}
		return false
	}
	again := bufio.NewReader(strings.NewReader(text))
	standard, err := http.ReadResponse(again, nil)
	if err != nil {
		t.Fatalf("%q was accepted, and net/http says: %v", text, err)
	}
	if got, want := describe(plain, source, bodyOnly), describe(standard, again, bodyOnly); got != want {
		t.Fatalf("%q gives %s, and net/http %s", text, got, want)
	}
	return true
}

func randomResponse(random *rand.Rand) string {
	pick := func(usual string, odd ...string) string {
		if random.IntN(8) > 0 {
			return usual
		}
		return odd[random.IntN(len(odd))]
	}
	end := func() string { return pick("\r\n", "\r\n", "\r\n", "\n", "\r", "\r\r\n", "\r\n ") }
	lines := []string{
		pick("Content-Length: 2", "content-length:2 ", "Content-Length: 0", "Content-Length: 9", "Content-Length: +2", "Content-Length: 02",
			"Content-Length : 2", "Content-Length: 2, 2", "Content-Length:", "Content-Length: 9223372036854775808"),
		pick("Content-Type: a/b", "CONTENT-TYPE:\tc/d; e=\xe9", "Content-Type:", "Content-Length: 1", "Content-Length: 2"),
		pick("Server: x", "Connection: close", "Connection: Keep-Alive", "Connection: keep-alive, close", "Transfer-Encoding: chunked",
			"Content-Encoding: gzip", "Keep-Alive: timeout=5", "Content-Type: a/b", "Trailer: A", ": x", "No colon", "A B: c", "A: \x00", "A: \x7f"),
		pick("set-cookie: a=b", "Pragma: no-cache", "Server:", "server: y\t ", "A: b: c", "A: \xa0"),
		pick("Set-Cookie: c=d", "Cache-Control: max-age=1", "x_y-z: 1", "Pragma: other"),
	}
	random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	text := pick("HTTP/1.1 200 OK", "HTTP/1.1 201 ", "HTTP/1.1 202  Two  spaces ", "HTTP/1.1 200", "HTTP/1.0 200 OK", "HTTP/1.1 204 No Content", "HTTP/1.1 2000 OK", "HTTP/1.1 404 Not Found") + end()
	for _, line := range lines {
		text += line + end()
	}
	return text + end() + pick("ok", "", "o", "okHTTP/1.1 200 OK\r\n")
}

func TestAPlainResponseIsReadAsNetHTTPReadsItOrLeftUnread(t *testing.T) {
	const runs = 20_000
	random, plain := rand.New(rand.NewPCG(1, 2)), 0
	var headers plainHeaders // shared, as on one connection
	for run := range runs {
		if comparePlain(t, randomResponse(random), &headers, run%2 == 0) {
			plain++
		}
	}
	if plain < runs/4 || plain > runs*3/4 {
		t.Errorf("%d of %d responses were plain, so one side is barely tested", plain, runs)
	}
}

func FuzzPlainResponse(f *testing.F) {
	for seed := range uint64(20) {
		f.Add(randomResponse(rand.New(rand.NewPCG(seed, 0))))
	}
	f.Fuzz(func(t *testing.T, text string) {
		comparePlain(t, text, new(plainHeaders), true)
		comparePlain(t, text, nil, false)
	})
}
