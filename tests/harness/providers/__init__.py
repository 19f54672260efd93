"""How the scripted server imitates each provider."""
