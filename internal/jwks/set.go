package jwks

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
)

const minRSABits = 2048 // RFC 7518, section 3.3

// ErrUnknownKey means that no key of a Set has a token's key ID and algorithm.
var ErrUnknownKey = errors.New("no key fits the token")

// A Set is one version of an issuer's keys.
type Set struct {
	// Verified is part of the Set so that no token outlives the withdrawal of its key.
	Verified TokenCache

	keys []signingKey
}

type signingKey struct {
	id, algorithm string // either may be empty
	public        jwt.VerificationKey
}

// jwk holds the members that verifying needs. The others, such as x5c, are not
// decoded, so that a fault in one cannot cost the key.
type jwk struct {
	ID         string     `json:"kid"`
	Algorithm  string     `json:"alg"`
	Use        string     `json:"use"`
	Operations []string   `json:"key_ops"`
	Type       jwkset.KTY `json:"kty"`
	Curve      jwkset.CRV `json:"crv"`
	X          string     `json:"x"`
	Y          string     `json:"y"`
	N          string     `json:"n"`
	E          string     `json:"e"`
}

// parseSet skips the keys that it cannot use, as RFC 7517 asks, and says why in
// dropped. Keys that are not meant for signatures are skipped silently.
func parseSet(document []byte) (set *Set, dropped []error, err error) {
	var listed struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if json.Unmarshal(document, &listed) != nil {
		return nil, nil, errors.New("the response is not a JSON key set")
	}
	set = &Set{}
	for i, raw := range listed.Keys {
		var key jwk
		var public jwt.VerificationKey
		err := json.Unmarshal(raw, &key)
		if err == nil {
			if !key.isForSignatures() {
				continue
			}
			public, err = key.publicKey()
		}
		if err != nil {
			dropped = append(dropped, fmt.Errorf("key %d (kid %.100q): %w", i+1, key.ID, err))
			continue
		}
		set.keys = append(set.keys, signingKey{key.ID, key.Algorithm, public})
	}
	if set.keys == nil {
		return nil, dropped, errors.New("the response has no usable signing key: EC, Ed25519, or RSA of 2048 bits or more")
	}
	return set, dropped, nil
}

func (k *jwk) isForSignatures() bool {
	return (k.Use == "" || k.Use == "sig") && (len(k.Operations) == 0 || slices.Contains(k.Operations, "verify"))
}

func (k *jwk) publicKey() (jwt.VerificationKey, error) {
	members := jwkset.JWKMarshal{KTY: k.Type, CRV: k.Curve, X: k.X, Y: k.Y, N: k.N, E: k.E}
	// Validation is of certificates and metadata, on which nothing here relies.
	key, err := jwkset.NewJWKFromMarshal(members, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{SkipAll: true})
	if err != nil {
		return nil, err
	}
	switch public := key.Key().(type) {
	case *rsa.PublicKey:
		if public.N.BitLen() < minRSABits {
			return nil, fmt.Errorf("it has %d bits, and RSA needs %d", public.N.BitLen(), minRSABits)
		}
		return public, nil
	case *ecdsa.PublicKey, ed25519.PublicKey:
		return public, nil
	}
	return nil, errors.New("it is not an RSA, EC or Ed25519 key")
}

// KeysFor returns the keys that token's header allows: all of them, if it names none.
func (s *Set) KeysFor(token *jwt.Token) (jwt.VerificationKeySet, error) {
	var found jwt.VerificationKeySet
	id, _ := token.Header["kid"].(string)
	for _, key := range s.keys {
		if (id == "" || id == key.id) && (key.algorithm == "" || key.algorithm == token.Method.Alg()) {
			found.Keys = append(found.Keys, key.public)
		}
	}
	if found.Keys == nil {
		return found, ErrUnknownKey
	}
	return found, nil
}
