"""`opengameagent demo`: a tiny game that uses the service as any game would."""
