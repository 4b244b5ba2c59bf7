"""Select nodes by operator, line, scope, attribute or type, and suggest why none was selected."""
