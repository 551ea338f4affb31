package crud

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/identity"
)

const cursorVersion = "1"

var errBadCursor = zero.NewError(http.StatusBadRequest, "the cursor is not one that this list gave to this caller")

// encodeCursor marks the place after a key. Its checksum ties it to one table and
// owner. It needs no secret, as a cursor only narrows what the caller may list anyway.
func encodeCursor[K key](table, owner string, after K) string {
	text := fmt.Sprint(after)
	checksum := identity.NewID("crud-cursor", table, owner, text)[:16]
	return base64.RawURLEncoding.EncodeToString([]byte(cursorVersion + "." + text + "." + checksum))
}

func decodeCursor[K key](table, owner, cursor string) (after K, err error) {
	decoded, _ := base64.RawURLEncoding.DecodeString(cursor) // whatever is malformed fails the comparison
	_, rest, _ := strings.Cut(string(decoded), ".")
	text, _, _ := strings.Cut(rest, ".")
	if fields.SetText(reflect.ValueOf(&after).Elem(), text) != nil || encodeCursor(table, owner, after) != cursor {
		return after, errBadCursor
	}
	return after, nil
}
