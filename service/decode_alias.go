package service

// reply is the name by which decode.go knows a response.
type reply = response
