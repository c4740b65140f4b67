# `docker compose up` starts the service, and prints an admin key the first time.
services:
  voisin:
    build: .
    init: true
    restart: unless-stopped
    # Above the 30 seconds that the service gives to the requests in hand.
    stop_grace_period: 40s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports:
      - "127.0.0.1:8000:8000"
    volumes:
      - data:/data

volumes:
  data:
