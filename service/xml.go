package service

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"

	"github.com/zero/zero/internal/jsonbody"
)

// XML sends value, or decodes the response into it, with encoding/xml. It sends
// UTF-8, and reads the charset that the response declares.
func XML(value any) Body {
	b := Body{accept: "application/xml, text/xml", encode: func(c *call) error {
		encoded, err := xml.Marshal(value)
		switch {
		case err != nil:
			return fmt.Errorf("encoding the body: %w", err)
		case len(encoded) == 0:
			return errors.New("encoding the body: it has no XML element")
		case bytes.ContainsRune(encoded, utf8.RuneError): // what Marshal puts in the place of such text
			return errors.New("encoding the body: it has invalid UTF-8, U+FFFD, or a character that XML does not allow")
		}
		c.Body = append([]byte(xml.Header), encoded...)
		return c.labelBody("application/xml; charset=utf-8", "xml")
	}}
	if jsonbody.IsPointer(value) {
		b.decode = func(body []byte, contentType string) error { return decodeXML(body, contentType, value) }
	}
	return b
}

// decodeXML goes by the byte order mark, else the Content-Type, else the XML
// declaration, as RFC 7303, section 3.2, says.
func decodeXML(body []byte, contentType string, out any) (err error) {
	if err := refuseHTMLAndJSON(contentType); err != nil {
		return err
	}
	var text io.Reader = bytes.NewReader(body)
	outer, name, labelled := charset.DetermineEncoding(body, contentType)
	if labelled && name != "utf-8" {
		if text, err = toUTF8(outer, text); err != nil {
			return err
		}
	}
	decoder := xml.NewDecoder(text)
	decoder.CharsetReader = func(label string, rest io.Reader) (io.Reader, error) {
		if labelled {
			return rest, nil
		}
		declared, _ := charset.Lookup(label)
		if declared == nil {
			return nil, errors.New("the charset is not known")
		}
		return toUTF8(declared, rest)
	}
	if err = decoder.Decode(out); errors.Is(err, io.EOF) {
		return errors.New("it has no XML element")
	}
	return err
}

func toUTF8(from encoding.Encoding, text io.Reader) (io.Reader, error) {
	decoded, err := io.ReadAll(from.NewDecoder().Reader(text))
	if err != nil || bytes.ContainsRune(decoded, utf8.RuneError) {
		return nil, errors.New("it has bytes that are not text in its charset")
	}
	return bytes.NewReader(decoded), nil
}
