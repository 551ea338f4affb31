package service

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/textproto"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// A Part is a field of a [Multipart] form or, if it has a Filename, a file.
type Part struct {
	Name        string
	Value       string    // the content, if Content is nil
	Content     io.Reader // read as it is sent
	Filename    string
	ContentType string // for a file, application/octet-stream by default
}

// Multipart sends parts as multipart/form-data, without holding their content in memory.
//
// If every Content is an io.ReaderAt and an io.Seeker, as a file is, the upload has
// a Content-Length and can be retried. Any other Content is read once, and is
// closed when the upload ends if it is an io.Closer.
func Multipart(parts ...Part) Body {
	return Body{encode: func(c *call) error {
		var form formStream
		contentType, err := form.build(parts)
		c.stream = &bodyStream{unread: form.open()}
		if len(form.once) == 0 {
			c.stream.reopen, c.Length = func() (io.ReadCloser, error) { return form.open(), nil }, form.length
		}
		if err == nil && !c.setDefault("Content-Type", contentType) {
			return errors.New("service.Multipart sets its own Content-Type, which holds the boundary")
		}
		return err
	}}
}

// A formStream is a multipart body as a row of segments.
type formStream struct {
	segments []io.Reader // each an *io.SectionReader, or a stream that is also in once
	once     []io.Closer
	length   int64 // of the sections
}

func (f *formStream) build(parts []Part) (contentType string, err error) {
	var framing strings.Builder
	writer := multipart.NewWriter(&framing)
	for i, part := range parts {
		if part.Name == "" || part.Content != nil && part.Value != "" || !httpguts.ValidHeaderFieldValue(part.Name+part.Filename+part.ContentType) {
			err = fmt.Errorf("part %d of service.Multipart has no Name, has both a Value and a Content, or has a control character in its header", i+1)
		}
		_, _ = writer.CreatePart(part.header()) // a strings.Builder does not fail
		framing.WriteString(part.Value)
		if part.Content != nil {
			f.add(strings.NewReader(framing.String()))
			framing.Reset()
			f.add(part.Content)
		}
	}
	_ = writer.Close()
	f.add(strings.NewReader(framing.String()))
	return writer.FormDataContentType(), err
}

var quoteEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (p *Part) header() textproto.MIMEHeader {
	header := textproto.MIMEHeader{}
	if p.Filename != "" {
		header.Set("Content-Disposition", multipart.FileContentDisposition(p.Name, p.Filename))
		header.Set("Content-Type", cmp.Or(p.ContentType, contentTypeBytes))
		return header
	}
	header.Set("Content-Disposition", `form-data; name="`+quoteEscaper.Replace(p.Name)+`"`)
	if p.ContentType != "" {
		header.Set("Content-Type", p.ContentType)
	}
	return header
}

func (f *formStream) add(content io.Reader) {
	if section, ok := sectionOf(content); ok {
		f.segments = append(f.segments, section)
		f.length += section.Size()
		return
	}
	closer, ok := content.(io.Closer)
	if !ok {
		closer = io.NopCloser(content)
	}
	f.segments, f.once = append(f.segments, content), append(f.once, closer)
}

// sectionOf returns the rest of content, if that can be read more than once.
func sectionOf(content io.Reader) (section *io.SectionReader, ok bool) {
	if buffer, ok := content.(*bytes.Buffer); ok {
		content = bytes.NewReader(buffer.Bytes())
	}
	file, ok := content.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return nil, false
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, false
	}
	end, endErr := file.Seek(0, io.SeekEnd)
	_, err = file.Seek(start, io.SeekStart)
	// A device, or a file in /proc, has content though its size is 0.
	return io.NewSectionReader(file, start, end-start), endErr == nil && err == nil && end > start
}

func (f *formStream) open() io.ReadCloser {
	readers := make([]io.Reader, len(f.segments))
	for i, segment := range f.segments {
		readers[i] = segment
		if section, ok := segment.(*io.SectionReader); ok {
			readers[i] = io.NewSectionReader(section, 0, section.Size())
		}
	}
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(readers...), f}
}

// Close ends a Read that is blocked.
func (f *formStream) Close() (err error) {
	for _, content := range f.once {
		err = errors.Join(err, content.Close())
	}
	return err
}
