package middleware

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"slices"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
)

const minRSABits = 2048 // RFC 7518, section 3.3

// A keySet is one version of an issuer's keys. The tokens it verified are
// remembered in it, so that none outlives the withdrawal of its key.
type keySet struct {
	document []byte
	keys     []signingKey
	verified tokenCache
}

type signingKey struct {
	id, algorithm string // either may be empty
	public        jwt.VerificationKey
}

// parseKeySet skips keys that it cannot use, as RFC 7517 asks.
func parseKeySet(document []byte) (*keySet, error) {
	var listed struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if json.Unmarshal(document, &listed) != nil {
		return nil, errors.New("the reply is not a JSON key set")
	}
	set := &keySet{document: document}
	for _, raw := range listed.Keys {
		// Validation is of certificates and metadata, on which nothing here relies.
		key, err := jwkset.NewJWKFromRawJSON(raw, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{SkipAll: true})
		if err == nil && verifiesSignatures(key) {
			set.keys = append(set.keys, signingKey{key.Marshal().KID, key.Marshal().ALG.String(), key.Key()})
		}
	}
	if set.keys == nil {
		return nil, errors.New("the reply has no usable signing key: EC, Ed25519, or RSA of 2048 bits or more")
	}
	return set, nil
}

func verifiesSignatures(key jwkset.JWK) bool {
	declared := key.Marshal()
	if declared.USE != "" && declared.USE != jwkset.UseSig ||
		len(declared.KEYOPS) > 0 && !slices.Contains(declared.KEYOPS, jwkset.KeyOpsVerify) {
		return false
	}
	switch public := key.Key().(type) {
	case *rsa.PublicKey:
		return public.N.BitLen() >= minRSABits
	case *ecdsa.PublicKey, ed25519.PublicKey:
		return true
	}
	return false
}

// fitting returns the keys that token's header allows: all of them, if it names none.
func (s *keySet) fitting(token *jwt.Token) (jwt.VerificationKeySet, error) {
	var found jwt.VerificationKeySet
	id, _ := token.Header["kid"].(string)
	for _, key := range s.keys {
		if (id == "" || id == key.id) && (key.algorithm == "" || key.algorithm == token.Method.Alg()) {
			found.Keys = append(found.Keys, key.public)
		}
	}
	if found.Keys == nil {
		return found, errUnknownKey
	}
	return found, nil
}
