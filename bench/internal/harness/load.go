package harness

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// turnLength is how long one of the servers that are compared runs before the
// next. A shared machine's speed changes within seconds, so only short turns give
// them the same conditions.
const turnLength = 200 * time.Millisecond

// A Load is a stream of requests for one URL.
type Load struct {
	Server      *Process // that serves URL; nil if it is not a Process
	URL         string
	Body        []byte // JSON to POST; nil to GET
	Upload      []byte // JSON that 1% of Saturate's requests POST to /post instead, in chunks
	Connections int
	WantErrors  bool // every response must have an error status, rather than none
}

// Fetch sends one request of l, and copies the response to w. Like wrk, it asks for no compression.
func Fetch(ctx context.Context, l Load, w io.Writer) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.URL, bytes.NewReader(l.Body))
	if err != nil {
		return 0, err
	}
	if l.Body != nil {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/json")
	}
	client := http.Client{Timeout: 5 * time.Minute, Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(w, response.Body)
	return response.StatusCode, err
}

// CheckSameResponse fails unless every load gets a success with the same body.
func CheckSameResponse(ctx context.Context, loads []Load) error {
	var want []byte
	for i, l := range loads {
		var body bytes.Buffer
		status, err := Fetch(ctx, l, &body)
		if err != nil {
			return err
		}
		got := bytes.TrimSpace(body.Bytes())
		if i == 0 {
			want = got
		}
		if status/100 != 2 || !bytes.Equal(got, want) {
			return fmt.Errorf("%s gave status %d and %.200s, not %.200s", l.URL, status, got, want)
		}
	}
	return nil
}
