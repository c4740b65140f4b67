FROM python:3.11-slim

WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY models models
COPY service service
RUN pip install --no-cache-dir -c constraints.txt '.[cluster]' \
    && useradd --uid 10001 --create-home voisin \
    && install -d -o voisin -m 700 /data

USER voisin
WORKDIR /home/voisin
# Filling numba's cache here spares each container the compilation.
ENV NUMBA_CACHE_DIR=/home/voisin/numba VOISIN_DATA_DIR=/data PYTHONUNBUFFERED=1
RUN python -c "import voisin; voisin.warm_up()"

VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=120s CMD ["python", "-c", \
    "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health/ready')"]
CMD ["voisin", "serve", "--host", "0.0.0.0", "--first-key"]
