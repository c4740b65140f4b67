FROM python:3.11-slim

WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY models models
COPY service service
RUN pip install --no-cache-dir -c constraints.txt '.[cluster]' \
    && useradd --uid 10001 voisin \
    && install -d -m 1777 /data

# Filling numba's cache here spares each container the compilation. Any user id may run the image.
ENV NUMBA_CACHE_DIR=/var/cache/voisin VOISIN_DATA_DIR=/data PYTHONUNBUFFERED=1
RUN python -c "import voisin; voisin.warm_up()" && chmod -R a+rwX /var/cache/voisin

# A number, or Kubernetes cannot tell that it is not root.
USER 10001
WORKDIR /

VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=120s CMD ["python", "-c", \
    "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health/ready')"]
CMD ["voisin", "serve", "--host", "0.0.0.0", "--locked"]
