package service_test

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/zero/zero/service"
)

type person struct {
	XMLName xml.Name `xml:"p"`
	Name    string   `xml:",chardata"`
}

func TestEachCodecGoesBothWays(t *testing.T) {
	t.Parallel()
	s := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		_, _ = io.Copy(w, r.Body)
	})
	c := newClient(t, s.URL, nil)
	echo := func(in, out service.Body, contentType string, options ...service.CallOption) {
		t.Helper()
		must(t, c.Post(t.Context(), "/", in, out, options...))
		wantEqual(t, "the Content-Type", s.last(t).Header.Get("Content-Type"), contentType)
		wantEqual(t, "it accepts JSON", strings.Contains(s.last(t).Header.Get("Accept"), "json"), false)
	}
	var p person
	var message wrapperspb.StringValue
	var raw []byte
	echo(service.XML(person{Name: "a"}), service.XML(new(person)), "text/xml", service.Header("content-type", "text/xml"))
	echo(service.XML(person{Name: "Jürgen <&>"}), service.XML(&p), "application/xml; charset=utf-8")
	echo(service.Protobuf(wrapperspb.String("Ada")), service.Protobuf(&message), "application/x-protobuf")
	echo(service.Raw([]byte(" \xff\n")), service.Raw(&raw), "application/octet-stream")
	wantEqual(t, "the values", p.Name+message.GetValue()+string(raw), "Jürgen <&>Ada \xff\n")

	sent, asJSON := s.count(), service.Header("Content-Type", "application/json")
	for says, err := range map[string]error{
		"does not allow":       c.Post(t.Context(), "/", service.XML(person{Name: "J\xfcrgen"}), nil),
		"contradicts":          c.Post(t.Context(), "/", service.XML(p), nil, asJSON),
		"not a pointer":        c.Post(t.Context(), "/", service.Raw(&raw), nil),
		"needs a pointer":      c.Get(t.Context(), "/", service.XML(p)),
		"pointer that is not":  c.Get(t.Context(), "/", service.Protobuf((*wrapperspb.StringValue)(nil))),
		"holds the boundary":   c.Post(t.Context(), "/", service.Multipart(), nil, asJSON),
		"part 1 of service.Mu": c.Post(t.Context(), "/", service.Multipart(service.Part{Name: "a", Filename: "a\r\nB: 1"}), nil),
	} {
		wantText(t, err, says)
	}
	s.wantCount(t, sent)
}

func TestXMLInAnotherCharsetIsDecodedOrRefused(t *testing.T) {
	t.Parallel()
	declared := func(name string) string { return `<?xml version="1.0" encoding="` + name + `"?>` }
	for _, tc := range []struct{ contentType, body, want string }{
		{"text/xml", declared("ISO-8859-1") + "<p>\xfc</p>", "ü"},
		{"text/xml; charset=iso-8859-1", "<p>\xfc</p>", "ü"},
		{"text/xml; charset=iso-8859-1", declared("ISO-8859-1") + "<p>\xfc</p>", "ü"},
		{"text/xml; charset=utf-8", declared("utf-16") + "<p>ü</p>", "ü"},
		{"text/xml", "\xff\xfe<\x00p\x00>\x00\xfc\x00<\x00/\x00p\x00>\x00", "ü"},
		{"text/xml", "\uFEFF<p>ü</p>", "ü"},
		{"text/xml", "<p>\xfc</p>", ""},
		{"text/xml; charset=utf-8", "<p>\xfc</p>", ""},
		{"text/xml; charset=shift_jis", "<p>\xc3\xbc</p>", ""},
		{"text/xml; charset=windows-1252", "<p>\x81</p>", ""},
		{"text/xml", declared("unknown") + "<p>a</p>", ""},
		{"text/html", "<p>Sign in</p>", ""},
		{"text/xml", "", ""},
	} {
		var p person
		err := newClient(t, newServer(t, answer(200, tc.body, "Content-Type", tc.contentType)).URL, nil).Get(t.Context(), "/", service.XML(&p))
		if p.Name != tc.want || (err != nil) != (tc.want == "") {
			t.Errorf("%q: got %q and %v", tc, p.Name, err)
		}
	}
}

func TestAMultipartUploadIsRetriedIfItCanBeRewound(t *testing.T) {
	t.Parallel()
	content := strings.Repeat("0123456789", 20_000)
	file, err := os.Open(tokenFile(t, content))
	must(t, err)
	defer file.Close()
	for reader, attempts := range map[io.Reader]int{file: 2, bytes.NewBufferString(content): 2, io.MultiReader(strings.NewReader(content)): 1} {
		s := newServer(t, func(w http.ResponseWriter, r *http.Request) {
			if part, header, err := r.FormFile("file"); err != nil {
				t.Error(err)
			} else {
				got, _ := io.ReadAll(part)
				wantEqual(t, "the form", fmt.Sprintln(r.FormValue(`a"b`), header.Filename, string(got) == content, r.ContentLength > 0), fmt.Sprintln("é", `x".txt`, true, attempts == 2))
			}
			answer503(w, r)
		})
		form := service.Multipart(service.Part{Name: "file", Filename: `x".txt`, Content: reader}, service.Part{Name: `a"b`, Value: "é"})
		wantText(t, newClient(t, s.URL, retrying().with("MAX_RETRIES", "1")).Put(t.Context(), "/", form, nil), "503")
		s.wantCount(t, attempts)
	}
}

func TestAStalledUploadTimesOut(t *testing.T) {
	t.Parallel()
	reader, writer := io.Pipe()
	defer writer.Close()
	form := service.Multipart(service.Part{Name: "file", Content: reader})
	err := newClient(t, newServer(t, answerOK).URL, nil).Post(t.Context(), "/", form, nil, service.Timeout(50*time.Millisecond))
	outcome{err: err}.wantError(t, service.ErrTimeout)
}

func TestCaptureAndDecodeOfAFailure(t *testing.T) {
	t.Parallel()
	s := newServer(t, inTurn(answer(402, `{"name":"declined"}`, "X-Id", "1"), answer(400, strings.Repeat("1", 70_000))))
	c := newClient(t, s.URL, nil)
	var response service.Response
	var why user
	refusal, _ := errors.AsType[*service.StatusError](c.Post(t.Context(), "/", nil, nil, service.Capture(&response)))
	must(t, refusal.Decode(&why))
	wantEqual(t, "the response", fmt.Sprintln(response.StatusCode, response.Header["X-Id"], why.Name), "402 [1] declined\n")
	wantText(t, refusal.Decode(why), "pointer")

	refusal, _ = errors.AsType[*service.StatusError](c.Get(t.Context(), "/", nil))
	wantText(t, refusal.Decode(new(float64)), "64 KiB")
	wantText(t, c.Get(t.Context(), "/..", nil, service.Capture(&response)), "segment")
	wantEqual(t, "the status with no response", response.StatusCode, 0)
}
