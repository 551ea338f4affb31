package middleware

import (
	"crypto/sha256"
	"encoding/binary"
	"sync/atomic"
	"time"
)

const (
	cachedTokens        = 4096
	maxCachedTokenBytes = 4 << 10
)

// A tokenCache spares a token's later requests the signature check, which
// costs more than all the rest of a request. Each token has one place in it,
// and takes that from whichever token was there.
type tokenCache [cachedTokens]atomic.Pointer[verifiedToken]

// A verifiedToken has passed every check but that of its expiry.
type verifiedToken struct {
	digest  [sha256.Size]byte
	expires time.Time
	caller  Caller
}

func (c *tokenCache) get(digest [sha256.Size]byte) *verifiedToken {
	if token := c.place(digest).Load(); token != nil && token.digest == digest {
		return token
	}
	return nil
}

func (c *tokenCache) put(token *verifiedToken) { c.place(token.digest).Store(token) }

func (c *tokenCache) place(digest [sha256.Size]byte) *atomic.Pointer[verifiedToken] {
	return &c[binary.LittleEndian.Uint32(digest[:])%cachedTokens]
}
