package service

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"mime"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/zero/zero/internal/jsonbody"
)

// XML sends value, or decodes the response into it, with encoding/xml. It sends
// UTF-8, and reads UTF-8, UTF-16, ISO-8859-1, ISO-8859-15 and Windows-1252.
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
func decodeXML(body []byte, contentType string, out any) error {
	if err := refuseHTMLAndJSON(contentType); err != nil {
		return err
	}
	_, params, _ := mime.ParseMediaType(contentType)
	outer := params["charset"]
	for mark, charset := range map[string]string{"\xef\xbb\xbf": "utf-8", "\xfe\xff": "utf-16be", "\xff\xfe": "utf-16le"} {
		if bytes.HasPrefix(body, []byte(mark)) {
			outer = charset
		}
	}
	text, err := toUTF8(outer, bytes.NewReader(body))
	if err != nil {
		return err
	}
	decoder := xml.NewDecoder(text)
	decoder.CharsetReader = func(declared string, rest io.Reader) (io.Reader, error) {
		if outer != "" {
			return rest, nil
		}
		return toUTF8(declared, rest)
	}
	if err = decoder.Decode(out); errors.Is(err, io.EOF) {
		return errors.New("it has no XML element")
	}
	return err
}

// toUTF8 knows few charsets, because an index of them all adds a megabyte to
// every program, even one that reads no XML.
func toUTF8(charset string, text io.Reader) (io.Reader, error) {
	var from encoding.Encoding
	switch strings.ToLower(charset) {
	case "", "utf-8", "utf8", "us-ascii":
		return text, nil // encoding/xml refuses what is not UTF-8
	case "iso-8859-1", "latin1", "windows-1252": // as in browsers, since the first two often label the third
		from = charmap.Windows1252
	case "iso-8859-15":
		from = charmap.ISO8859_15
	case "utf-16", "utf-16be":
		from = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case "utf-16le":
		from = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	default:
		return nil, fmt.Errorf("the charset %.40q is not supported; use service.Raw", charset)
	}
	decoded, err := io.ReadAll(from.NewDecoder().Reader(text))
	if err != nil || bytes.ContainsRune(decoded, utf8.RuneError) {
		return nil, errors.New("it has bytes that are not text in its charset")
	}
	return bytes.NewReader(decoded), nil
}
