package jwks

import (
	"crypto/sha256"
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/zero/zero/internal/identity"
)

const cachedTokens = 4096

// A TokenCache spares a token's later requests the signature check, which costs
// more than all the rest of a request. Each token has one slot, and replaces
// whichever token was there.
type TokenCache [cachedTokens]atomic.Pointer[VerifiedToken]

// A VerifiedToken has passed every check but that of its expiry.
type VerifiedToken struct {
	Digest  [sha256.Size]byte
	Expires time.Time
	Caller  identity.Caller
}

// Get returns the token with that digest, or nil.
func (c *TokenCache) Get(digest [sha256.Size]byte) *VerifiedToken {
	if token := c.slot(digest).Load(); token != nil && token.Digest == digest {
		return token
	}
	return nil
}

// Put remembers token.
func (c *TokenCache) Put(token *VerifiedToken) { c.slot(token.Digest).Store(token) }

func (c *TokenCache) slot(digest [sha256.Size]byte) *atomic.Pointer[VerifiedToken] {
	return &c[binary.LittleEndian.Uint32(digest[:])%cachedTokens]
}
