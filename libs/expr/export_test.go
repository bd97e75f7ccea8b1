package expr

var Functions = functions
