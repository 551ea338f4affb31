package crud

import (
	"encoding/base64"
	"testing"
)

// Clients hold cursors across a deployment.
func TestACursorOfVersion1IsStillRead(t *testing.T) {
	cursor := base64.RawURLEncoding.EncodeToString([]byte("1.42.365430cdddfdc9e7"))
	if after, err := decodeCursor[int64](`"users"`, "ann", cursor); after != 42 || err != nil {
		t.Errorf("got %d, %v", after, err)
	}
}
